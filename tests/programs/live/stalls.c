/* MPI jobs that never end. The argument names the way. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static int rank, size, value, others[2];

NOINLINE static void fetch_orphan(MPI_Comm from, int source) {
  MPI_Recv(&value, 1, MPI_INT, source, 77, from, MPI_STATUS_IGNORE);
}

NOINLINE static void agree(MPI_Comm among) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, among);
}

/* Rank 2 waits for rank 0, which it knows by another number. The others wait for rank 2. */
static void orphan(void) {
  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, size - rank, &reversed);
  for (int step = 0;; step++) {
    if (step == 10 && rank == 2) fetch_orphan(reversed, size - 1);
    agree(MPI_COMM_WORLD);
  }
}

static void leave(int signal) { _exit(signal); }

/* Both ranks send first. Like some solvers, they exit when they are told to end. */
static void sends(void) {
  signal(SIGTERM, leave);
  MPI_Ssend(&value, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD);
}

NOINLINE static void exchange(int sent_tag) {
  MPI_Request requests[4];
  int count = 0;
  for (int peer = rank - 1; peer <= rank + 1; peer += 2) {
    if (peer < 0 || peer == size) continue;
    MPI_Irecv(&others[peer > rank], 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &requests[count++]);
    MPI_Isend(&value, 1, MPI_INT, peer, sent_tag, MPI_COMM_WORLD, &requests[count++]);
  }
  MPI_Status statuses[4];
  MPI_Waitall(count, requests, statuses);
}

NOINLINE static void solve(MPI_Request *request) {
  for (volatile double x = 1;;) {
    for (int i = 0; i < 1000000; i++) x = x * 0.5 + 1;
    MPI_Test(request, &value, MPI_STATUS_IGNORE);
  }
}

/* Rank 2 computes and tests. Ranks 0 and 1 have each other among their requests, and are not stuck. */
static void slow(void) {
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, 0, 9, MPI_COMM_WORLD, &request);
  if (rank == 2) solve(&request);
  for (;;) exchange(1);
}

NOINLINE static void poll_for(int peer, int pause_us) {
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, peer, 3, MPI_COMM_WORLD, &request);
  for (int done = 0; !done;) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (pause_us) usleep(pause_us);
  }
}

/* Ranks 1 and 3 are a communicator. Rank 1 waits in it for rank 3, which waits for rank 1. */
static void part(void) {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  if (rank == 3) fetch_orphan(half, 0);
  for (;; usleep(10000)) agree(half);
}

/* It tests the request, if there is one, after each chunk from a slow source. */
NOINLINE static void *read_slowly(void *request) {
  int source = timerfd_create(CLOCK_MONOTONIC, 0);
  timerfd_settime(source, 0, &(struct itimerspec){{0, 200000000}, {0, 1}}, NULL);
  for (long chunk; read(source, &chunk, sizeof chunk) > 0;)
    if (request) MPI_Test(request, &value, MPI_STATUS_IGNORE);
  return NULL;
}

/* Rank 1 waits for rank 0, which is reading. */
static void reads(int in_thread) {
  MPI_Request request;
  pthread_t reader;
  if (rank == 1) fetch_orphan(MPI_COMM_WORLD, 0);
  MPI_Irecv(&value, 1, MPI_INT, 1, 9, MPI_COMM_WORLD, &request);
  if (!in_thread) read_slowly(&request);
  pthread_create(&reader, NULL, read_slowly, NULL);
  pthread_join(reader, NULL);
}

/* Rank 1 waits long for rank 0, and then they get on. */
static void late(void) {
  if (rank == 0) sleep(12);
  for (;;) agree(MPI_COMM_WORLD);
}

int main(int count, char **words) {
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (!strcmp(words[1], "orphan")) orphan();
  if (!strcmp(words[1], "sends")) sends();
  if (!strcmp(words[1], "tags")) exchange(2);
  if (!strcmp(words[1], "slow")) slow();
  if (!strcmp(words[1], "polls")) poll_for(1 - rank, rank * 20000);
  if (!strcmp(words[1], "part")) part();
  if (!strcmp(words[1], "late")) late();
  if (!strcmp(words[1], "reads")) reads(0);
  if (!strcmp(words[1], "reader")) reads(1);
  if (!strcmp(words[1], "leaves") && rank == 0) fetch_orphan(MPI_COMM_WORLD, 1);
  MPI_Finalize();
}
