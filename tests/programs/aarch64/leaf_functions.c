// Computes in functions that keep their return address in the link register, with and without a
// frame, and in a handler that interrupts one. A correct profiler loses no caller, and does not take
// a stale link register for one.
// build: cc -O2 -g -fno-optimize-sibling-calls {src} -o {exe}
// exit: 0
// path: main;first_caller;frameless 0.08
// path: main;second_caller;framed 0.08
// path: main;interrupted;await_alarm;*;on_alarm;hot_leaf 0.1
// path: main;short_calls;between;tiny 0.02
// never: between;between
// never: main;main
// whole: 1

#include "../case.h"
#include <signal.h>

static volatile int rang;

KEEP void frameless(long count)
{
    while (count--)
        __asm__ volatile("");
}

KEEP void framed(long count)
{
    volatile char frame[5000];
    while (count--)
        frame[count & 4095] = 0;
}

KEEP void first_caller(void)
{
    frameless(80000000);
}

KEEP void second_caller(void)
{
    framed(30000000);
}

KEEP void on_alarm(int number)
{
    hot_leaf(400);
    rang = number;
}

KEEP void await_alarm(void)
{
    while (!rang)
        continue;
}

KEEP void interrupted(void)
{
    signal(SIGALRM, on_alarm);
    ualarm(20000, 0);
    await_alarm();
}

KEEP long tiny(long x)
{
    return x * x + 1;
}

// Nearly all of it is prologue and epilogue.
KEEP long between(long x)
{
    return tiny(x) + 1;
}

KEEP void short_calls(void)
{
    for (long i = 0; i < 20000000; i++)
        CHECK(between(i) == i * i + 2);
}

int main(void)
{
    first_caller();
    second_caller();
    interrupted();
    short_calls();
    puts("every leaf returned");
    return 0;
}
