// Two ranks call so fast that the agent takes its shortest ways, and keep changing one thing. Then
// another thread frees the communicator of the last receive.
#define _GNU_SOURCE
#include "expect.h"
#include <dlfcn.h>
#include <pthread.h>

enum { ROUNDS = 60000, STRETCH = 700 };
static MPI_Comm pair;
static char out[64], in[64];

static void play(int rounds, int wildcards) {
  MPI_Status status;
  for (int round = 0; round < rounds; round++) {
    int kind = round / STRETCH, bytes = kind % 3 * 20, tag = kind / 3 % 2;
    int source = wildcards && kind % 5 == 4 ? MPI_ANY_SOURCE : !rank;
    for (int turn = 0; turn < 2; turn++)
      if (turn == rank) EXPECT(bytes, Send, out, bytes, MPI_CHAR, !rank, tag, pair);
      else EXPECT(bytes, Recv, in, sizeof in, MPI_CHAR, source, tag, pair, kind % 4 ? MPI_STATUS_IGNORE : &status);
  }
}

// A message to oneself comes only once it is sent, so each test before that finds nothing.
static void poll(void) {
  for (int round = 0; round < 300; round++) {
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    int done = 0, index, bytes = round % 50;
    EXPECT(bytes, Irecv, in, sizeof in, MPI_CHAR, rank, 0, WORLD, &requests[1]);
    for (int test = 0; !done; test++) {
      if (test == 20) EXPECT(bytes, Send, out, bytes, MPI_CHAR, rank, 0, WORLD);
      switch (round % 4) {
      case 0: EXPECT(0, Test, &requests[1], &done, MPI_STATUS_IGNORE); break;
      case 1: EXPECT(0, Testany, 2, requests, &index, &done, MPI_STATUS_IGNORE); break;
      case 2: EXPECT(0, Testall, 2, requests, &done, MPI_STATUSES_IGNORE); break;
      case 3: EXPECT(0, Testsome, 2, requests, &done, (int[2]){0}, MPI_STATUSES_IGNORE); break;
      }
    }
  }
}

static void *free_pair(void *unused) {
  MPI_Comm_free(&pair);
  return unused;
}

int main(void) {
  Dl_info found;
  pthread_t thread;
  if (!start(MPI_THREAD_SERIALIZED)) return 1;
  if (!dladdr(MPI_Send, &found) || !dlsym(dlopen(found.dli_fname, RTLD_NOW), "MPI_Recv")) return 2;
  EXPECT(0, Comm_dup, WORLD, &pair);
  play(ROUNDS, 1);
  poll();
  play(ROUNDS, 0);
  pthread_create(&thread, NULL, free_pair, NULL);
  pthread_join(thread, NULL);
  return finish();
}
