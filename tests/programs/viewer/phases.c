/*
 * Every rank goes through three phases of 50 ms of CPU time.
 *
 * Run: mpirun --oversubscribe -np 32 ./phases
 */
#include <mpi.h>
#include <time.h>

static inline __attribute__((always_inline)) void compute(void)
{
    const clock_t end = clock() + CLOCKS_PER_SEC / 20;
    while (clock() < end)
        for (volatile int step = 0; step < 100000; step++) {}
}

__attribute__((noipa)) static void assemble(void) { compute(); }

__attribute__((noipa)) static void solve(void) { compute(); }

__attribute__((noipa)) static void refine(void) { compute(); }

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    assemble();
    MPI_Barrier(MPI_COMM_WORLD);
    solve();
    MPI_Barrier(MPI_COMM_WORLD);
    refine();
    return MPI_Finalize();
}
