// Stands in for CUPTI and a device. It knows every layout and number from NVIDIA's headers alone.
// KERNEL, COPY, PEER_COPY, FILL and DEVICE are the newest record types of those headers.
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DRIVER(name) {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name, 0}
#define RUNTIME(name) {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name, #name, 0}
#define EACH(it) for (struct function *it = functions; it->name; it++)

static struct function {
    uint32_t domain, number;
    const char *name;
    int is_enabled;
} functions[] = {
    DRIVER(cuLaunchKernel), DRIVER(cuGraphLaunch), DRIVER(cuMemcpyHtoD_v2), DRIVER(cuMemcpyPeer),
    DRIVER(cuMemsetD8_v2), RUNTIME(cudaLaunchKernel_v7000), RUNTIME(cudaMemcpy_v3020),
    RUNTIME(cudaDeviceSynchronize_v3020), {0},
};
typedef union {
    CUpti_Activity any;
    KERNEL kernel;
    COPY copy;
    PEER_COPY peer;
    FILL fill;
    DEVICE device;
} record;

static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static char is_enabled[CUPTI_ACTIVITY_KIND_COUNT];
static uint8_t *buffer;
static size_t size, used, dropped;
static uint32_t correlation = 0xfffffff0;

static int fails_by(const char *way) { return getenv("FAIL") && !strcmp(getenv("FAIL"), way); }

CUptiResult cuptiGetVersion(uint32_t *version) { return *version = fails_by("old") ? 14 : CUPTI_API_VERSION, 0; }
CUptiResult cuptiGetResultString(CUptiResult result, const char **text) { return *text = "CUPTI_ERROR_STAND_IN", 0; }
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) { return callback = NULL, 0; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return is_enabled[kind] = !fails_by("silence"), 0; }

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function, void *data)
{
    return fails_by("taken") ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : (callback = function, 0);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t number, const char **name)
{
    EACH(it) if (it->domain == domain && it->number == number) return *name = it->name, 0;
    return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain, CUpti_CallbackId number)
{
    EACH(it) if (it->domain == domain && it->number == number) it->is_enabled = on;
    return 0;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc first, CUpti_BuffersCallbackCompleteFunc second)
{
    return request = first, complete = second, 0;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *start, size_t bytes, CUpti_Activity **last)
{
    *last = (CUpti_Activity *)(*last ? (uint8_t *)*last + sizeof(record) : start);
    if ((uint8_t *)*last >= start + bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    return (*last)->kind == CUPTI_ACTIVITY_KIND_INVALID ? CUPTI_ERROR_INVALID_KIND : 0;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    return *count = dropped, dropped = 0;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    if (buffer)
        complete(NULL, 0, buffer, size, used);
    return buffer = NULL, used = 0;
}

CUptiResult cuptiGetTimestamp(uint64_t *time)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return *time = now.tv_sec * 1000000000ul + now.tv_nsec, 0;
}

static void write_record(record *it)
{
    size_t most;
    if (!is_enabled[it->any.kind])
        return;
    if (used + sizeof *it > size)
        cuptiActivityFlushAll(0);
    if (!buffer)
        request(&buffer, &size, &most);
    memcpy(buffer + used, it, sizeof *it);
    used += sizeof *it;
}

// The rest is what the driver would do.

void call(const char *name, int is_exit, int is_new)
{
    CUpti_CallbackData data = {.callbackSite = is_exit ? CUPTI_API_EXIT : CUPTI_API_ENTER, .functionName = name};
    data.correlationId = correlation += 3 * is_new;
    EACH(it) if (it->is_enabled && !strcmp(it->name, name)) callback(NULL, it->domain, it->number, &data);
}

void drop(size_t records) { dropped += records; }

// A field that is read from a wrong place then has a value that shows.
#define WORK(field, of_kind, device, stream, ns) \
    record it; \
    uint64_t now; \
    memset(&it, 0x5a, sizeof it); \
    cuptiGetTimestamp(&now); \
    it.any.kind = CUPTI_ACTIVITY_KIND_##of_kind, it.field.start = now - ns, it.field.end = now; \
    it.field.deviceId = device, it.field.contextId = 1, it.field.streamId = stream; \
    it.field.correlationId = correlation

void ran(const char *name, int device, int stream, uint64_t ns)
{
    WORK(kernel, CONCURRENT_KERNEL, device, stream, ns);
    it.kernel.name = name;
    write_record(&it);
}

void still_runs(void)
{
    ran("unfinished", 0, 8, 1000);
    ((record *)(buffer + used))[-1].any.kind = CUPTI_ACTIVITY_KIND_INVALID;
}

void copied(int is_upload, uint64_t bytes)
{
    WORK(copy, MEMCPY, 0, 7, 11000);
    it.copy.bytes = bytes;
    it.copy.copyKind = is_upload ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    if (!is_upload)
        it.copy.correlationId = correlation + 1, it.copy.runtimeCorrelationId = correlation;
    write_record(&it);
}

void copied_to_peer(uint64_t bytes)
{
    WORK(peer, MEMCPY2, 0, 7, 13000);
    it.peer.bytes = bytes, it.peer.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
    write_record(&it);
}

void filled(void)
{
    WORK(fill, MEMSET, 0, 7, 17000);
    write_record(&it);
}

// Device 1 is an instance of a divided one.
void describe(int id)
{
    record it = {.device = {.kind = CUPTI_ACTIVITY_KIND_DEVICE, .id = id, .name = "Paper GPU", .isMigEnabled = id}};
    memcpy(it.device.uuid.bytes, "\x0a\x1b\x2c\x3d", 4);
    memcpy(it.device.migUuid.bytes, "\xf4\xe5\xd6\xc7", 4);
    write_record(&it);
}
