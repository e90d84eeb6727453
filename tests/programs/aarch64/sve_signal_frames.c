// Holds values in SVE registers while samples and its own handlers interrupt it, at the vector
// lengths of Grace, of A64FX and the largest, whose state overflows the fixed part of a signal
// frame. A correct profiler changes no register, and unwinds through those frames.
// build: cc -O2 -g -fno-optimize-sibling-calls -march=armv8.2-a+sve {src} -o {exe}
// exit: 0
// path: main;hold_vectors;*;on_alarm;hot_leaf 0.4
// whole: 1

#include "../case.h"
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

enum { REGISTERS = 32, LONGEST = 256 };

static char own_stack[1 << 17];
static volatile int rang;

KEEP void on_alarm(int number)
{
    __asm__ volatile("dup z0.b, #0\ndup z31.b, #0\npfalse p7.b" ::: "z0", "z31", "p7");
    hot_leaf(100);
    rang = number;
}

#define EVERY_VECTOR(action)                                                                    \
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29," \
    "30,31\n" action "\n.endr\n"

// Returns how many elements a full predicate still has.
KEEP long hold_vectors(const char *before, char *after)
{
    long active;
    __asm__ volatile("ptrue p7.b\n" EVERY_VECTOR("ldr z\\n, [%1, #\\n, mul vl]")
                     "1: ldr %w0, [%3]\ncbz %w0, 1b\n" EVERY_VECTOR("str z\\n, [%2, #\\n, mul vl]")
                     "cntp %0, p7, p7.b"
                     : "=&r"(active)
                     : "r"(before), "r"(after), "r"(&rang)
                     : "memory", "p7", "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
    return active;
}

int main(void)
{
    static char before[REGISTERS * LONGEST], after[REGISTERS * LONGEST];
    for (size_t i = 0; i < sizeof before; i++)
        before[i] = 1 + rand() % 255;
    CHECK(sigaltstack(&(stack_t){own_stack, 0, sizeof own_stack}, NULL) == 0);
    for (int bytes = 16; bytes <= LONGEST; bytes *= 4) {
        CHECK(prctl(PR_SVE_SET_VL, bytes) == bytes);
        for (int flags = 0; flags <= SA_ONSTACK; flags += SA_ONSTACK) {
            struct sigaction action = {.sa_handler = on_alarm, .sa_flags = flags};
            CHECK(sigaction(SIGALRM, &action, NULL) == 0);
            rang = 0;
            ualarm(20000, 0);
            CHECK(hold_vectors(before, after) == bytes);
            CHECK(memcmp(before, after, REGISTERS * bytes) == 0);
        }
    }
    puts("every register was kept");
    return 0;
}
