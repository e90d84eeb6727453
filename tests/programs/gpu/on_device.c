// Work for a real CUDA device, which needs no compiler but the driver's own.
//
// `work` prints the microseconds of three groups of kernels by its own events. `launches` prints the
// nanoseconds that a launch takes the host. With BARE, this is a tool that subscribes and does nothing.
#include "../case.h"
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <dlfcn.h>
#include <string.h>
#include <time.h>

#ifdef BARE
static void on_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *call) {}
static void on_request(uint8_t **buffer, size_t *size, size_t *most) { *buffer = calloc(*size = 256 << 10, 1), *most = 0; }
static void on_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) { free(buffer); }

int InitializeInjection(void)
{
    CUpti_SubscriberHandle subscriber;
    CHECK(!cuptiSubscribe(&subscriber, on_call, NULL) && !cuptiActivityRegisterCallbacks(on_request, on_buffer));
    CHECK(!cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
    CHECK(!cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    return 1;
}
#else
// Some of the driver's names are macros.
#define TEXT(name) #name
#define CU(name, ...) CHECK(!((__typeof__(name) *)dlsym(driver, TEXT(name)))(__VA_ARGS__))

int cudaMemcpy(void *to, const void *from, size_t bytes, int kind);

static const char ptx[] =
    ".version 6.3\n.target sm_60\n.address_size 64\n"
    ".visible .entry spin(.param .u64 cycles) {\n"
    "  .reg .u64 now, end; .reg .pred more;\n"
    "  ld.param.u64 end, [cycles]; mov.u64 now, %clock64; add.u64 end, end, now;\n"
    "again: mov.u64 now, %clock64; setp.lt.u64 more, now, end; @more bra again;\n"
    "  ret;\n"
    "}\n";
static void *driver;
static CUfunction spin;
static CUstream stream;
static CUgraphExec graph;
static CUdeviceptr memory;
static char bytes[1 << 20];

KEEP static void launch(uint64_t cycles) { CU(cuLaunchKernel, spin, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&cycles}, NULL); }
KEEP static void long_ones(void) { launch(60000000), launch(60000000); }
KEEP static void short_ones(void) { launch(20000000), launch(20000000); }
KEEP static void by_graph(void) { CU(cuGraphLaunch, graph, stream); }
KEEP static void by_driver(void) { CU(cuMemcpyHtoD, memory, bytes, sizeof bytes); }
KEEP static void by_runtime(void) { CHECK(!cudaMemcpy(bytes, (void *)memory, 12345, 2)); }

KEEP static double timed(void (*work)(void))
{
    CUevent start, end;
    float ms;
    CU(cuEventCreate, &start, 0), CU(cuEventCreate, &end, 0);
    // The device is then still busy when the work reaches it.
    launch(20000000);
    CU(cuEventRecord, start, stream), work(), CU(cuEventRecord, end, stream);
    CU(cuEventSynchronize, end), CU(cuEventElapsedTime, &ms, start, end);
    return ms * 1e3;
}

static double fastest_launch_ns(void)
{
    __typeof__(cuLaunchKernel) *start = dlsym(driver, "cuLaunchKernel");
    double best = 1e9;
    for (int round = 0; round < 20; round++) {
        struct timespec before, after;
        clock_gettime(CLOCK_MONOTONIC, &before);
        for (uint64_t i = 0, cycles = 0; i < 10000; i++)
            CHECK(!start(spin, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&cycles}, NULL));
        clock_gettime(CLOCK_MONOTONIC, &after);
        CU(cuStreamSynchronize, stream);
        double ns = ((after.tv_sec - before.tv_sec) * 1e9 + after.tv_nsec - before.tv_nsec) / 10000;
        best = ns < best ? ns : best;
    }
    return best;
}

int main(int count, char **words)
{
    CUcontext context;
    CUmodule module;
    CUgraph captured;
    CHECK(count == 2 && (driver = dlopen("libcuda.so.1", RTLD_NOW)));
    CU(cuInit, 0), CU(cuDevicePrimaryCtxRetain, &context, 0), CU(cuCtxSetCurrent, context);
    CU(cuModuleLoadData, &module, ptx), CU(cuModuleGetFunction, &spin, module, "spin");
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING), CU(cuMemAlloc, &memory, sizeof bytes);
    if (!strcmp(words[1], "launches"))
        return printf("%.0f\n", fastest_launch_ns()) < 0;
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    // After the pause, the profiler flushes CUPTI's records in the middle of the capture.
    launch(40000000), usleep(900000), launch(40000000), launch(40000000);
    CU(cuStreamEndCapture, stream, &captured), CU(cuGraphInstantiateWithFlags, &graph, captured, 0);
    by_driver(), by_runtime();
    double times[] = {timed(long_ones), timed(short_ones), timed(by_graph)};
    printf("%.0f %.0f %.0f\n", times[0], times[1], times[2]);
    return 0;
}
#endif
