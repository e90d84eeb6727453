// Each rank writes the calls that it makes to expected.RANK, as lines of "MPI_Name BYTES".
#include <mpi.h>
#include <stdio.h>

static int rank, ranks;
static FILE *expected;

#define EXPECT_AS(name, bytes, call) (fprintf(expected, "MPI_%s %ld\n", name, (long)(bytes)), call)
#define EXPECT(bytes, name, ...) EXPECT_AS(#name, bytes, MPI_##name(__VA_ARGS__))
// Bytes that arrive for a call which also sent some.
#define EXPECT_MORE(bytes, name) fprintf(expected, "MPI_" #name " +%ld\n", (long)(bytes))
// Calls without bytes that came too fast to be listed one by one.
#define EXPECT_EMPTY_CALLS(name, count) fprintf(expected, "MPI_%s *%d\n", name, count)
#define WORLD MPI_COMM_WORLD

static int start(int threading) {
  int provided;
  char name[32];
  MPI_Init_thread(NULL, NULL, threading, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  snprintf(name, sizeof name, "expected.%d", rank);
  expected = fopen(name, "w");
  fputs("MPI_Init_thread 0\n", expected);
  return provided >= threading;
}

static int finish(void) {
  fputs("MPI_Finalize 0\n", expected);
  fclose(expected);
  return MPI_Finalize();
}
