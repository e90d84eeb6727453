// The main thread computes, sleeps with 128 MiB in use, and computes again, for so many seconds each.
// One thread only waits for work meanwhile, and one for a lock. It prints when each phase ended.
//
// usage: phases EARLY ASLEEP LATE
#include "spin.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BYTES = 128 << 20 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}

static void *logger(void *unused) {
  for (;;) usleep(300000);
  return unused;
}

static void *locked_out(void *unused) {
  pthread_mutex_lock(&lock);
  return unused;
}

__attribute__((noipa)) static void early(double seconds) { spin(seconds); }
__attribute__((noipa)) static void late(double seconds) { spin(seconds); }

__attribute__((noipa)) static void asleep(double seconds) {
  void *memory = mmap(NULL, BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  usleep(seconds * 1e6);
  munmap(memory, BYTES);
}

int main(int argc, char **argv) {
  void (*const phases[])(double) = {early, asleep, late};
  pthread_t threads[2];
  double start = now();
  pthread_mutex_lock(&lock);
  if (argc != 4 || pthread_create(&threads[0], NULL, logger, NULL)) return 1;
  if (pthread_create(&threads[1], NULL, locked_out, NULL)) return 1;
  for (int phase = 0; phase < 3; phase++) {
    phases[phase](atof(argv[phase + 1]));
    printf("%f\n", now() - start);
  }
  return 0;
}
