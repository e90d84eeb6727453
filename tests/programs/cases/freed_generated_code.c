// Spins in generated code that has a branch, never taken, to a page which another thread keeps
// freeing. A correct profiler does not fault when it follows that branch to find the caller.
// build: cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe}
// exit: 0

#include "../case.h"
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum { DISTANCE = 65536, FILLER_BYTES = 800, ALL = PROT_READ | PROT_WRITE | PROT_EXEC };

#ifdef __aarch64__
static const unsigned loop[] = {
    0xb5000001 | DISTANCE / 4 << 5, // again: cbnz x1, slow_path
    0xf1000400,                     // subs x0, x0, #1
    0x54ffffc1,                     // b.ne again
    0xd65f03c0,                     // ret
};
static const unsigned filler = 0x91000442, leave = 0xd65f03c0; // add x2, x2, #1; ret
#else
static const unsigned char loop[] = {
    0x48, 0x85, 0xf6,             // again: test %rsi, %rsi
    0x0f, 0x85, 0xf7, 0xff, 0, 0, // jnz slow_path
    0x48, 0xff, 0xcf,             // dec %rdi
    0x75, 0xf2,                   // jnz again
    0xc3,                         // ret
};
static const unsigned filler = 0x01c08348, leave = 0xc3; // add $1, %rax; ret
#endif

static atomic_int finished;

static void *recompile(void *slow_path)
{
    unsigned *words = slow_path;
    while (!finished) {
        CHECK(mprotect(slow_path, DISTANCE, ALL) == 0);
        for (int i = 0; i < FILLER_BYTES / 4; i++)
            words[i] = filler;
        words[FILLER_BYTES / 4] = leave;
        CHECK(mmap(slow_path, DISTANCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == slow_path);
    }
    return NULL;
}

int main(void)
{
    char *code = mmap(NULL, 2 * DISTANCE, ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    pthread_t compiler;
    CHECK(pthread_create(&compiler, NULL, recompile, code + DISTANCE) == 0);
    ((void (*)(long, long))code)(3000000000, 0);
    finished = 1;
    CHECK(pthread_join(compiler, NULL) == 0);
    return 0;
}
