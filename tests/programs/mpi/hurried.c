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
static void poll(int rounds, int fruitless) {
  for (int round = 0; round < rounds; round++) {
    MPI_Request requests[6];
    MPI_Status statuses[6];
    int done = 0, index, bytes = round % 50, count = round / 4 % 6 + 1, wants_status = round / 24 % 2;
    MPI_Status *all = wants_status ? statuses : MPI_STATUSES_IGNORE, *one = wants_status ? statuses : MPI_STATUS_IGNORE;
    for (int other = 0; other < count; other++) requests[other] = MPI_REQUEST_NULL;
    EXPECT(bytes, Irecv, in, sizeof in, MPI_CHAR, rank, 0, WORLD, &requests[count - 1]);
    int test = 0;
    for (; !done; test++) {
      if (test == fruitless) EXPECT(bytes, Send, out, bytes, MPI_CHAR, rank, 0, WORLD);
      // Now and then the same place tests one request less, which is null.
      int first = count > 1 && test % 7 == 3, tested = count - first;
      switch (round % 4) {
      case 0: MPI_Test(&requests[count - 1], &done, one); break;
      case 1: MPI_Testany(tested, requests + first, &index, &done, one); break;
      case 2: MPI_Testall(tested, requests + first, &done, all); break;
      case 3: MPI_Testsome(tested, requests + first, &done, (int[6]){0}, all); break;
      }
    }
    EXPECT_EMPTY_CALLS(((char *[]){"Test", "Testany", "Testall", "Testsome"})[round % 4], test);
    if (wants_status && round % 4 != 2 && statuses[0].MPI_SOURCE != rank) MPI_Abort(WORLD, 3);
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
  poll(300, 20);
  poll(192, 100000);
  play(ROUNDS, 0);
  pthread_create(&thread, NULL, free_pair, NULL);
  pthread_join(thread, NULL);
  return finish();
}
