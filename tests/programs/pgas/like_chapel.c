// Has the names and the events of a Chapel program on two locales, whose runtime is linked in. Locale 1
// reads a record on locale 0, and locale 0 reads its own. VERSION is the compiler's, such as 116 for 1.16.
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#if VERSION < 120
#define PLACE int32_t type, id, line, file
const char *chpl_compileVersion = "1.16.0";
#else
#define PLACE int32_t id, line, file
const char *chpl_compileVersion = VERSION < 300 ? "2.4.0" : "3.0.0";
#endif

enum kind { PUT, GET = 3, GET_STRIDED = 5, EXECUTE_ON, KINDS = 9 };
struct event {
    enum kind kind;
    int32_t local, remote;
    union {
        struct { void *near, *far; size_t bytes; PLACE; } block;
        struct { void *places[4]; size_t *counts; int32_t levels; size_t element; PLACE; } strided;
        struct { int32_t sublocale, function; void *argument; size_t bytes; int32_t line, file; } task;
    };
};

const char *chpl_compileDirectory = "/project";
const char *const chpl_filenameTable[] = {"", "<internal>", "kernel.chpl"};
const int32_t chpl_filenameTableSize = 3;
// They have 16 bits in GASNet 1 with its udp conduit.
uint16_t gasneti_mynode = -1, gasneti_nodes;
static void (*callbacks[KINDS])(const struct event *);

APART void chpl_comm_init(void)
{
    gasneti_nodes = 2;
    gasneti_mynode = fork() == 0;
}

APART int chpl_comm_install_callback(enum kind kind, void (*callback)(const struct event *))
{
    callbacks[kind] = callback;
    return 0;
}

APART void chpl_comm_do_callbacks(const struct event *event)
{
    if (callbacks[event->kind])
        callbacks[event->kind](event);
}

static inline __attribute__((always_inline)) void spin(long microseconds)
{
    for (clock_t end = clock() + microseconds; clock() < end;)
        for (volatile int i = 0; i < 3000; i++) {}
}

APART void chpl_comm_get(int node, int line)
{
    chpl_comm_do_callbacks(&(struct event){GET, gasneti_mynode, node, .block = {.bytes = 8, .line = line, .file = 2}});
    spin(100);
}

APART void chpl_comm_put(int node)
{
    chpl_comm_do_callbacks(&(struct event){PUT, gasneti_mynode, node, .block = {.bytes = 64, .line = 30, .file = 2}});
}

APART void chpl_comm_get_strd(int node)
{
    size_t counts[] = {2, 3, 5};
    chpl_comm_do_callbacks(&(struct event){
        GET_STRIDED, gasneti_mynode, node,
        .strided = {.counts = counts, .levels = 2, .element = 8, .line = 40, .file = 2}});
}

APART void chpl_comm_execute_on(int node)
{
    chpl_comm_do_callbacks(&(struct event){EXECUTE_ON, gasneti_mynode, node, .task = {.bytes = 48, .line = 50, .file = 2}});
}

APART void chpl_gen_comm_get(int node, int line)
{
    if (node == gasneti_mynode)
        spin(25);
    else
        chpl_comm_get(node, line);
}

// One instruction serves two lines, as in a function of Chapel's own modules.
APART void scale(void)
{
    for (volatile int field = 0; field < 5; field++)
        chpl_gen_comm_get(0, field < 4 ? 12 : 13);
}

APART void triad(void) { spin(100); }

APART void chpl_task_yield(void) {}

// Such a loop is inlined wherever a task waits for others.
APART void join(volatile int *finished)
{
    while (!*finished)
        chpl_task_yield();
}

int main(void)
{
    int *finished = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    chpl_comm_init();
    for (int task = 0; task < 1000; task++) {
        scale();
        triad();
    }
    chpl_comm_get_strd(0);
    if (gasneti_mynode == 0) {
        chpl_comm_put(1);
        chpl_comm_execute_on(1);
        join(finished);
    } else {
        *finished = 1;
    }
    wait(NULL);
}
