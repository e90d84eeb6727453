// Each 2 ms of the clock are 30% `measure` and 70% `steer`, so every tick of the kernel finds the loop
// at the same point.
// build: cc -O2 -g -fno-optimize-sibling-calls {src} -o {exe}
// exit: 0
// path: main;measure 0.22
// path: main;steer 0.62
#include <time.h>

static long microseconds(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

__attribute__((noipa)) static void measure(void) {
  while (microseconds() % 2000 < 600) {}
}

__attribute__((noipa)) static void steer(void) {
  while (microseconds() % 2000 >= 600) {}
}

int main(void) {
  for (int turn = 0; turn < 2000; turn++) {
    measure();
    steer();
  }
  return 0;
}
