// Times calls on a file in the given folder through the program's own imports, and in turns through
// libc's functions directly. Prints the medians.
#include "../case.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <time.h>

enum { ROUNDS = 2001, CALLS = 1000 };
static int file;
static char path[4096];
static typeof(write) *direct_write;
static typeof(open) *direct_open;
static typeof(close) *direct_close;

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

KEEP static double batch(int opens, int is_direct)
{
    typeof(write) *writer = is_direct ? direct_write : write;
    typeof(open) *opener = is_direct ? direct_open : open;
    typeof(close) *closer = is_direct ? direct_close : close;
    int calls = opens ? CALLS / 10 : CALLS;
    lseek(file, 0, SEEK_SET);
    double start = now_ns();
    for (int i = 0; i < calls; i++)
        CHECK(opens ? closer(opener(path, O_RDONLY)) == 0 : writer(file, "x", 1) == 1);
    return (now_ns() - start) / calls;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

int main(int argc, char **argv)
{
    static double direct[ROUNDS], added[ROUNDS];
    direct_write = dlsym(RTLD_NEXT, "write");
    direct_open = dlsym(RTLD_NEXT, "open");
    direct_close = dlsym(RTLD_NEXT, "close");
    CHECK(argc == 2 && sprintf(path, "%s/wrapper-cost-XXXXXX", argv[1]) && (file = mkstemp(path)) >= 0);
    for (int opens = 0; opens < 2; opens++) {
        for (int round = 0; round < ROUNDS; round++) {
            direct[round] = batch(opens, 1);
            added[round] = batch(opens, 0) - direct[round];
        }
        printf("direct_ns=%.1f added_ns=%.1f\n", median(direct), median(added));
    }
    unlink(path);
}
