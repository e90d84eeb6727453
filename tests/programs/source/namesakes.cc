// Different functions of one name, all inlined.
#define INLINED inline __attribute__((always_inline))

namespace {
struct Grid {
    volatile int *cells;
    INLINED void update() {
        cells[0] += 3;
    }
};

struct Particles {
    volatile int *places;
    INLINED void update() {
        places[1] *= 7;
    }
};
} // namespace

extern "C" void step(volatile int *data) {
    Grid{data}.update();
    Particles{data}.update();
    Grid{data + 2}.update();
}
