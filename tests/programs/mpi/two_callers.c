// Two functions send through one wrapper, in a communicator whose ranks are reversed. On 3 ranks.
#include "../case.h"
#include <mpi.h>

static MPI_Comm reversed;
static int place;

KEEP static void transfer(int step, int bytes)
{
    static char out[2048], in[2048];
    MPI_Request request;
    MPI_Irecv(in, sizeof in, MPI_CHAR, (place + 3 - step) % 3, 0, reversed, &request);
    MPI_Send(out, bytes, MPI_CHAR, (place + step) % 3, 0, reversed);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

KEEP static void often(void) { transfer(1, 16); }
KEEP static void seldom(void) { transfer(2, 2048); }

int main(void)
{
    int rank, *cell;
    MPI_Win window;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_rank(reversed, &place);
    for (int step = 0; step < 4000; step++) step % 4 ? often() : seldom();

    MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, reversed, &cell, &window);
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Get(&place, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
