/* Two OpenMP threads take two locks in opposite orders. A third waits for them. */
#include <omp.h>

static omp_lock_t locks[2];

__attribute__((noinline)) static void take_both(int first) {
  if (first < 2) omp_set_lock(&locks[first]);
#pragma omp barrier
  if (first < 2) omp_set_lock(&locks[1 - first]);
}

int main(void) {
  omp_init_lock(&locks[0]);
  omp_init_lock(&locks[1]);
#pragma omp parallel num_threads(3)
  take_both(2 - omp_get_thread_num());
}
