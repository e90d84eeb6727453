// With `lone`, rank 0 writes for all. With `same`, every rank opens the same 300 files. With `mpi-io`,
// each writes 4 MiB to one file and reads them back, and opens 300 files of its own.
#include "../case.h"
#include <fcntl.h>
#include <mpi.h>
#include <string.h>

static char block[4 << 20];

KEEP static void checkpoint(void)
{
    int file = creat("checkpoint", 0644);
    for (double start = MPI_Wtime(); MPI_Wtime() < start + 0.3;)
        CHECK(pwrite(file, block, sizeof block, 0) == sizeof block);
    close(file);
}

KEEP static void load_tables(int owner)
{
    char name[32];
    for (int i = 0; i < 300; i++) {
        sprintf(name, "table.%d.%d", owner, i);
        CHECK(close(open(name, O_RDONLY | O_CREAT, 0644)) == 0);
    }
}

KEEP static void together(MPI_Offset place)
{
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "together", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, place, block, sizeof block, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Request request;
    MPI_File_iread_at(file, place, block, sizeof block, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "same"))
        load_tables(0);
    if (!strcmp(argv[1], "mpi-io"))
        together(rank * sizeof block), load_tables(rank);
    for (int step = 0; step < 4 && !strcmp(argv[1], "lone"); step++) {
        if (rank == 0)
            checkpoint();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
