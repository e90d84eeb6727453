// Has 500 threads at once, and then takes 300 MiB of memory and 20 timers.
#include "../case.h"
#include <pthread.h>
#include <signal.h>
#include <time.h>

enum { THREADS = 500, TIMERS = 20 };
static pthread_barrier_t all;

static void *wait_twice(void *unused)
{
    pthread_barrier_wait(&all);
    pthread_barrier_wait(&all);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_barrier_init(&all, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], &small, wait_twice, NULL));
    pthread_barrier_wait(&all);

    void *volatile memory = malloc(300 << 20);
    CHECK(memory);
    timer_t timer;
    for (int i = 0; i < TIMERS; i++)
        CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &timer));
    hot_leaf(1000);

    pthread_barrier_wait(&all);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
