// `remember` leaks all through the run, `refine` spends its time in the allocator, and rank 1's `gather`
// holds 200 MiB. With an argument, there is only a mesh on every rank.
#include "../case.h"
#include <mpi.h>

static void *volatile kept;

KEEP static void mesh(void) { kept = malloc(30 << 20); }
KEEP static void gather(void) { kept = malloc(200 << 20); }
KEEP static void remember(void) { kept = malloc(400 << 10); }

KEEP static void refine(void)
{
    for (int i = 0; i < 1000; i++)
        free(kept = malloc(2000));
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    mesh();
    if (argc == 1 && rank == 1)
        gather();
    // Several times as long as MPI takes to start, on any machine that can run the tests.
    double start = MPI_Wtime();
    for (int step = 1; step <= 100; step++) {
        while (MPI_Wtime() < start + step * 0.03)
            argc == 1 ? refine() : hot_leaf(1);
        if (argc == 1)
            remember();
    }
    MPI_Finalize();
}
