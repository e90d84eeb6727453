// Reaches MPI through a pointer from dlsym or, with -DSESSION, without MPI_Init.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

int main(void) {
  MPI_Comm all = MPI_COMM_WORLD;
  __typeof__(MPI_Bcast) *broadcast = MPI_Bcast;
#ifdef SESSION
  MPI_Session session;
  MPI_Group group;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
#else
  MPI_Init(0, 0);
#endif
#ifdef LIBRARY
  broadcast = dlsym(dlopen(LIBRARY, RTLD_LAZY), "MPI_Bcast");
#endif
  for (int round = 0; round < 30; round++) broadcast(&(double){0}, 1, MPI_DOUBLE, 0, all);
#ifdef SESSION
  MPI_Comm_free(&all);
  MPI_Group_free(&group);
  return MPI_Session_finalize(&session);
#else
  return MPI_Finalize();
#endif
}
