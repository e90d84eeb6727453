// A communicator whose ranks are reversed is used while it is being freed. The next has its handle.
#include <mpi.h>

static int say_goodbye(MPI_Comm dying, int key, void *value, void *state) {
  for (int peer = 0, own; peer < 2 && MPI_Comm_rank(dying, &own) == 0; peer++)
    MPI_Sendrecv(0, 0, MPI_CHAR, own ^ peer, 0, 0, 0, MPI_CHAR, own ^ peer, 0, dying, MPI_STATUS_IGNORE);
  return MPI_SUCCESS;
}

int main(int argc, char **argv) {
  int rank, key, word = 0;
  MPI_Comm group;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &group);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_goodbye, &key, 0);
  MPI_Comm_set_attr(group, key, 0);
  MPI_Comm_free(&group);
  MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &group);
  if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 0, group);
  else MPI_Recv(&word, 1, MPI_INT, 0, 0, group, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
