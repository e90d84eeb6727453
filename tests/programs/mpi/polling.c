// Polls as fast as it can, as a runtime's progress loop does, and now and then from a second place.
#include <mpi.h>

enum { POLLS = 40000000, RARE_POLLS = 1000 };

__attribute__((noipa)) static void poll_rarely(MPI_Request *request, int *is_done) {
  MPI_Test(request, is_done, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  MPI_Request request = MPI_REQUEST_NULL;
  int is_done;
  MPI_Init(&argc, &argv);
  for (int poll = 0; poll < POLLS; poll++) {
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    if (poll % (POLLS / RARE_POLLS) == 0) poll_rarely(&request, &is_done);
  }
  return MPI_Finalize();
}
