/*
 * An MPI stencil code in which rank 1 has nearly all the cells to diffuse.
 *
 * Run: mpirun -np 2 ./heat
 */
#include <mpi.h>

#define NOINLINE __attribute__((noinline))

enum { CELLS = 1000000, STEPS = 60 };

static volatile double sink;

static inline __attribute__((always_inline)) void iterate(long count)
{
    double value = sink;
    for (long i = 0; i < count; i++)
        value = 0.5 * value + 1.0 / (1.0 + value);
    sink = value;
}

NOINLINE static void diffuse(int rank) { iterate(rank == 1 ? CELLS * 19 / 10 : CELLS / 10); }

NOINLINE static void advect(void) { iterate(CELLS / 2); }

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < STEPS; step++) {
        diffuse(rank);
        advect();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
