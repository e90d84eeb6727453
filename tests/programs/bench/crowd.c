// So many threads compute and sleep in turns. A negative number means processes.
//
// usage: crowd THREADS SECONDS COMPUTING_US SLEEPING_US
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double end_us, computing_us, sleeping_us;

static double now_us(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

static void *take_turns(void *unused) {
  while (now_us() < end_us) {
    for (double until = now_us() + computing_us; now_us() < until;)
      for (volatile int i = 0; i < 1000; i++) {}
    if (sleeping_us > 0) usleep(sleeping_us);
  }
  return unused;
}

int main(int argc, char **argv) {
  static pthread_t threads[1024];
  int count = argc == 5 ? atoi(argv[1]) : 0;
  if (count == 0 || count > 1024) return 2;
  end_us = now_us() + atof(argv[2]) * 1e6;
  computing_us = atof(argv[3]);
  sleeping_us = atof(argv[4]);
  for (int i = 1; i < -count; i++)
    if (fork() == 0) return take_turns(NULL) != NULL;
  for (int i = 1; i < count; i++)
    if (pthread_create(&threads[i], NULL, take_turns, NULL)) return 1;
  take_turns(NULL);
  for (int i = 1; i < count; i++) pthread_join(threads[i], NULL);
  while (wait(NULL) > 0) {}
  return 0;
}
