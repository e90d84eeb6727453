// Threads exchange messages with themselves at once, then brief threads each make one call.
#include "expect.h"
#include <pthread.h>

enum { THREADS = 4, ROUNDS = 5000, BRIEF_THREADS = 50 };
static MPI_Request prepared_elsewhere;

static void *exchange(void *argument) {
  int tag = (long)argument, out[THREADS] = {0}, in[THREADS];
  for (int round = 0; round < ROUNDS; round++)
    EXPECT(4 * (tag + 1), Sendrecv, out, tag + 1, MPI_INT, rank, tag, in, THREADS, MPI_INT, rank,
           tag, WORLD, MPI_STATUS_IGNORE);
  // The handle of one thread's receive may at once be that of another's send.
  for (int round = 0; round < ROUNDS; round++) {
    MPI_Request receive, send;
    EXPECT(4, Irecv, in, 1, MPI_INT, rank, tag, WORLD, &receive);
    EXPECT(4, Issend, out, 1, MPI_INT, rank, tag, WORLD, &send);
    EXPECT(0, Wait, &send, MPI_STATUS_IGNORE);
    EXPECT(0, Wait, &receive, MPI_STATUS_IGNORE);
  }
  return NULL;
}

static void *start_request(void *unused) {
  int in[3];
  EXPECT(12, Start, &prepared_elsewhere);
  EXPECT(12, Recv, in, 3, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
  EXPECT(0, Wait, &prepared_elsewhere, MPI_STATUS_IGNORE);
  return unused;
}

int main(void) {
  pthread_t threads[THREADS];
  int out[3] = {0};
  if (!start(MPI_THREAD_MULTIPLE)) return 1;
  for (long tag = 0; tag < THREADS; tag++) pthread_create(&threads[tag], NULL, exchange, (void *)tag);
  for (int tag = 0; tag < THREADS; tag++) pthread_join(threads[tag], NULL);
  EXPECT(0, Send_init, out, 3, MPI_INT, rank, 0, WORLD, &prepared_elsewhere);
  for (int count = 0; count < BRIEF_THREADS; count++) {
    pthread_create(threads, NULL, start_request, NULL);
    pthread_join(threads[0], NULL);
  }
  MPI_Request_free(&prepared_elsewhere);
  return finish();
}
