// Three threads compute for 0.3, 0.6 and 0.9 s of their own CPU time, and 2000 more for 0.3 ms each.
#include <pthread.h>
#include <time.h>

static long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noipa)) static void *compute(void *ns)
{
    while (cpu_ns() < (long)ns)
        for (volatile int i = 0; i < 20000 + (long)ns / 200; i++) {}
    return NULL;
}

__attribute__((noipa)) static void *brief(void *unused)
{
    compute((void *)300000);
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, compute, (void *)((i + 1) * 300000000));
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2000; i++) {
        pthread_create(&threads[0], NULL, brief, NULL);
        pthread_join(threads[0], NULL);
    }
    return 0;
}
