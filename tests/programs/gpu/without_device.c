// Starts a tool as CUDA's driver does. With STAND_IN, it then has cupti_stand_in.c report work.
#include "../case.h"
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#ifdef STAND_IN
void call(const char *name, int is_exit, int is_new), ran(const char *name, int device, int stream, uint64_t ns);
void copied(int is_upload, uint64_t bytes), copied_to_peer(uint64_t bytes), filled(void), describe(int id), drop(size_t);
void still_runs(void);

#define CALL(name, work) (call(name, 0, 1), work, call(name, 1, 0))

KEEP static void by_driver(void) { CALL("cuLaunchKernel", ran("plain", 0, 7, 2000)); }

KEEP void cudaLaunchKernel(int has_own_id)
{
    call("cudaLaunchKernel_v7000", 0, 1);
    call("cuLaunchKernel", 0, has_own_id);
    ran("_ZN4heat7stencilIdEEvPT_i", 0, 7, 5000);
    call("cuLaunchKernel", 1, 0);
    call("cudaLaunchKernel_v7000", 1, 0);
}

KEEP static void by_runtime(int has_own_id) { cudaLaunchKernel(has_own_id); }
KEEP static void by_graph(void) { CALL("cuGraphLaunch", (ran("first", 0, 8, 3000), ran("second", 1, 8, 4000))); }

KEEP static void transfers(void)
{
    CALL("cuMemcpyHtoD_v2", copied(1, 5000000000));
    CALL("cudaMemcpy_v3020", copied(0, 700));
    CALL("cuMemcpyPeer", copied_to_peer(90));
    CALL("cuMemsetD8_v2", filled());
}

// For so much CPU time. It returns the nanoseconds that passed.
static uint64_t spin(double seconds)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (clock_t until = clock() + seconds * CLOCKS_PER_SEC; clock() < until;)
        hot_leaf(10);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
}

KEEP static void await_kernel(void)
{
    CALL("cuLaunchKernel", (void)0);
    call("cudaDeviceSynchronize_v3020", 0, 0);
    ran("long", 0, 7, spin(1));
    call("cudaDeviceSynchronize_v3020", 1, 0);
}

KEEP static void on_host(void) { spin(0.5); }

KEEP static void work(const char *which, long rounds)
{
    describe(0), describe(1);
    for (long i = 0; i < rounds; i++)
        by_driver();
    if (!strcmp(which, "killed")) {
        usleep(900000);
        by_driver();
        raise(SIGKILL);
    } else if (!strcmp(which, "unfinished")) {
        CALL("cuLaunchKernel", still_runs());
        by_driver(), by_driver();
    } else if (!strcmp(which, "awaited")) {
        await_kernel(), on_host();
        raise(SIGKILL);
    } else if (!strcmp(which, "all")) {
        by_runtime(0), by_runtime(1), by_graph(), transfers();
        CALL("cuUnknown", ran("orphan", 0, 7, 9000));
        drop(42);
    }
}
#endif

int main(int count, char **words)
{
    const char *tool = getenv("CUDA_INJECTION64_PATH");
    int (*initialize)(void) = tool ? dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection") : NULL;
    CHECK(!initialize || initialize());
#ifdef STAND_IN
    CHECK(count == 3);
    work(words[1], atol(words[2]));
#endif
    puts("ran on");
    return 0;
}
