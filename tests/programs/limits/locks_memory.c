// Locks all its memory, under a limit that it only just fits if the argument says so, and starts
// threads. It fails unless its own pages are locked and in memory. It prints its resident KiB.
#include "../case.h"
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { UNTOUCHED_KIB = 1024, SPARE_KIB = 1024, THREADS = 2 };
static char untouched[UNTOUCHED_KIB << 10];

static long kib(const char *format)
{
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, format, &value);
    fclose(status);
    return value;
}

static void *work(void *unused)
{
    hot_leaf(400);
    return unused;
}

int main(int count, char **words)
{
    if (count == 1) {
        printf("%ld\n", kib("VmSize: %ld") + SPARE_KIB);
        return 0;
    }
    rlim_t bytes = atol(words[1]) << 10;
    CHECK(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, bytes}));
    if (mlockall(MCL_CURRENT | MCL_FUTURE)) {
        printf("%s\n", errno == ENOMEM ? "too large" : "failed");
        return 0;
    }
    unsigned char present = 0;
    CHECK(!mincore((void *)((long)&untouched[sizeof untouched / 2] & -getpagesize()), 1, &present));
    CHECK(present & 1 && kib("VmLck: %ld") > UNTOUCHED_KIB);

    pthread_attr_t small;
    pthread_t threads[THREADS];
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], &small, work, NULL));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", kib("VmRSS: %ld"));
    return 0;
}
