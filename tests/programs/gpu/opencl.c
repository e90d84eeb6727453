// Work for OpenCL devices. The first argument says which.
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "../case.h"
#include <CL/cl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>

enum { POINTS = 1 << 18, BYTES = POINTS * sizeof(float) };

static const char *source =
    "kernel void relax(global float *f, int n) {"
    "  float x = f[get_global_id(0)];"
    "  for (int i = 0; i < n; i++) x = x * x * .4f + .3f;"
    "  f[get_global_id(0)] = x;"
    "}"
    "kernel void nudge(global float *f) { f[0] += 1; }";
static cl_device_id devices[2];
static cl_context context;
static cl_program program;
static cl_mem field;
static float values[POINTS];
static __typeof__(clEnqueueNDRangeKernel) *enqueue = clEnqueueNDRangeKernel;

static cl_kernel kernel_named(const char *name)
{
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    CHECK(!clSetKernelArg(kernel, 0, sizeof field, &field));
    return kernel;
}

static cl_command_queue queue_on(int device)
{
    return clCreateCommandQueueWithProperties(context, devices[device], NULL, NULL);
}

KEEP static void relax_by(cl_command_queue queue, int steps, cl_event *event)
{
    cl_kernel kernel = kernel_named("relax");
    CHECK(!clSetKernelArg(kernel, 1, sizeof steps, &steps));
    CHECK(!enqueue(queue, kernel, 1, NULL, &(size_t){POINTS}, NULL, 0, NULL, event));
    CHECK(!clFinish(queue) && !clReleaseKernel(kernel));
}

KEEP static double timed(cl_command_queue queue, int steps)
{
    cl_event event;
    cl_ulong start, end;
    relax_by(queue, steps, &event);
    CHECK(!clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CHECK(!clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    CHECK(!clReleaseEvent(event));
    return (end - start) / 1e3;
}

KEEP static double coarse(cl_command_queue queue) { return timed(queue, 3600); }
KEEP static double fine(cl_command_queue queue) { return timed(queue, 1200); }

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

KEEP static double assemble(void)
{
    double start = now_us();
    while (now_us() < start + 80000)
        hot_leaf(1);
    return now_us() - start;
}

KEEP static double await_input(void)
{
    double start = now_us();
    usleep(600000);
    return now_us() - start;
}

// Prints the microseconds of the two kernels and of the two pauses.
KEEP static void phases(void)
{
    cl_command_queue queue = clCreateCommandQueue(context, devices[0], CL_QUEUE_PROFILING_ENABLE, NULL);
    double sums[3] = {0};
    for (int step = 0; step < 15; step++) {
        sums[0] += coarse(queue);
        sums[1] += fine(queue);
        sums[2] += assemble();
    }
    printf("%.0f %.0f %.0f %.0f\n", sums[0], sums[1], sums[2], await_input());
}

// Prints the microseconds since 1970 before and after each of five kernels.
KEEP static void clocked(cl_command_queue queue)
{
    for (int step = 0; step < 10; step++) {
        struct timespec now;
        step % 2 ? relax_by(queue, 100, NULL) : (void)usleep(30000);
        clock_gettime(CLOCK_REALTIME, &now);
        printf("%ld\n", now.tv_sec * 1000000 + now.tv_nsec / 1000);
    }
}

KEEP static void transfers(void)
{
    cl_command_queue queue = queue_on(0);
    cl_mem other = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    cl_mem image = clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, NULL);
    size_t zero[3] = {0}, box[3] = {16, 3, 2}, pixels[3] = {5, 2, 1};
    cl_int error = 1;
    values[1] = 7;
    CHECK(!clEnqueueWriteBuffer(queue, field, CL_FALSE, 0, 1000, values, 0, NULL, NULL));
    CHECK(!clEnqueueWriteImage(queue, image, CL_TRUE, zero, pixels, 0, 0, values, 0, NULL, NULL));
    CHECK(!clEnqueueCopyBuffer(queue, field, other, 0, 0, 300, 0, NULL, NULL));
    CHECK(!clEnqueueFillBuffer(queue, field, values, 4, 0, 400, 0, NULL, NULL));
    CHECK(!clEnqueueReadBufferRect(queue, other, CL_TRUE, zero, zero, box, 0, 0, 0, 0, values + 100, 0, NULL, NULL));
    float *mapped = clEnqueueMapBuffer(queue, other, CL_TRUE, CL_MAP_READ, 0, 8, 0, NULL, NULL, &error);
    CHECK(!error && mapped[1] == 7 && values[101] == 7);
    CHECK(!clEnqueueUnmapMemObject(queue, other, mapped, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, field, CL_TRUE, 0, 2 * BYTES, values, 0, NULL, NULL) == CL_INVALID_VALUE);
    CHECK(!clCreateCommandQueue(context, devices[0], 1 << 20, &error) && error);
    CHECK(!clFinish(queue));
}

KEEP static void crumbs(cl_command_queue queue, long count)
{
    cl_kernel kernel = kernel_named("nudge");
    for (long i = 0; i < count; i++) {
        CHECK(!enqueue(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        CHECK(i % 100 || !clFinish(queue));
    }
    CHECK(!clFinish(queue));
}

static void *with_own_queues(void *unused)
{
    for (int i = 0; i < 50; i++)
        crumbs(queue_on(0), 10);
    return unused;
}

KEEP static void upload(cl_command_queue queue)
{
    for (double start = now_us(); now_us() < start + 1e6;)
        CHECK(!clEnqueueWriteBuffer(queue, field, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
}

KEEP static void keep_busy(cl_command_queue queue)
{
    for (double start = now_us(); now_us() < start + 1.5e6;)
        relax_by(queue, 300, NULL);
}

int main(int count, char **words)
{
    cl_platform_id platform;
    cl_uint found;
    CHECK(count > 1 && !clGetPlatformIDs(1, &platform, NULL));
    CHECK(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, &found));
    context = clCreateContext(NULL, found, devices, NULL, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(!clBuildProgram(program, found, devices, "", NULL, NULL));
    field = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    const char *work = words[1];
    if (!strcmp(work, "phases")) {
        phases();
    } else if (!strcmp(work, "relax")) {
        cl_command_queue queue = queue_on(0);
        for (int step = 0; step < 20; step++)
            relax_by(queue, atoi(words[2]), NULL);
    } else if (!strcmp(work, "clocked")) {
        clocked(queue_on(0));
    } else if (!strcmp(work, "transfers")) {
        transfers();
    } else if (!strcmp(work, "crumbs")) {
        crumbs(queue_on(0), atol(words[2]));
    } else if (!strcmp(work, "looked-up")) {
        enqueue = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clEnqueueNDRangeKernel");
        crumbs(queue_on(0), 77);
    } else if (!strcmp(work, "threads")) {
        pthread_t threads[3];
        for (int i = 0; i < 3; i++)
            CHECK(!pthread_create(&threads[i], NULL, with_own_queues, NULL));
        for (int i = 0; i < 3; i++)
            CHECK(!pthread_join(threads[i], NULL));
    } else if (!strcmp(work, "killed")) {
        crumbs(queue_on(0), 500);
        usleep(300000);
        raise(SIGKILL);
    } else if (!strcmp(work, "upload")) {
        upload(queue_on(0));
    } else if (!strcmp(work, "unequal")) {
        relax_by(queue_on(1), 10, NULL);
        keep_busy(queue_on(0));
    } else if (!strcmp(work, "shared")) {
        // Rank 1 hardly uses the device, which rank 0 keeps busy.
        cl_command_queue queue = queue_on(0);
        relax_by(queue, 300, NULL);
        atoi(getenv("OMPI_COMM_WORLD_RANK")) ? (void)usleep(1500000) : keep_busy(queue);
    } else {
        return 2;
    }
    return 0;
}
