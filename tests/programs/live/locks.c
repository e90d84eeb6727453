/* Two OpenMP threads take two locks in opposite orders. A third waits for them. With an argument, it
   exits when it is told to end. */
#include <omp.h>
#include <signal.h>
#include <unistd.h>

static omp_lock_t locks[2];

__attribute__((noinline)) static void take_both(int first) {
  if (first < 2) omp_set_lock(&locks[first]);
#pragma omp barrier
  if (first < 2) omp_set_lock(&locks[1 - first]);
}

int main(int count, char **words) {
  if (count > 1) signal(SIGTERM, _exit);
  omp_init_lock(&locks[0]);
  omp_init_lock(&locks[1]);
#pragma omp parallel num_threads(3)
  take_both(2 - omp_get_thread_num());
}
