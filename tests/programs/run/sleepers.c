// Starts so many threads that never wake. Then it sleeps for a second in each of two functions,
// prints how many microseconds each took, creates FILE and waits until that is removed:
//   sleepers THREADS FILE

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

__attribute__((noipa)) void first_wait(void) { sleep(1); }
__attribute__((noipa)) void second_wait(void) { sleep(1); }

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_t thread;
    for (int left = atoi(argv[1]); left > 0; left--)
        if (argc != 3 || pthread_create(&thread, &small, sleep_for_ever, NULL))
            return 1;
    double start = now_us();
    first_wait();
    double middle = now_us();
    second_wait();
    printf("%.0f %.0f\n", middle - start, now_us() - middle);
    FILE *file = fopen(argv[2], "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    while (access(argv[2], F_OK) == 0)
        usleep(50000);
    return 0;
}
