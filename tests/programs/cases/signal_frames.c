// Computes in a handler that blocks every signal, nested in another, and jumps out of both.
// A correct profiler samples them, unwinds through both frames, and keeps the masks right.
// build: cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe}
// exit: 0
// path: main;interrupted;raise;*;outer;raise;*;inner;hot_leaf 0.35
// path: main;afterwards;hot_leaf 0.35
// whole: 0.99

#include "../case.h"
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf out;

static void check_real_time_blocked(int expected)
{
    sigset_t blocked;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        CHECK(sigismember(&blocked, number) == expected);
}

KEEP void inner(int number)
{
    check_real_time_blocked(1);
    hot_leaf(1000);
    siglongjmp(out, number);
}

KEEP void outer(int number)
{
    CHECK(number == SIGUSR1 && raise(SIGUSR2) == 0);
}

KEEP void interrupted(void)
{
    CHECK(raise(SIGUSR1) == 0);
}

KEEP void afterwards(void)
{
    check_real_time_blocked(0);
    hot_leaf(1000);
}

int main(void)
{
    struct sigaction action = {.sa_handler = inner}, old;
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGUSR2, &action, NULL) == 0 && sigaction(SIGUSR2, NULL, &old) == 0);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        CHECK(sigismember(&old.sa_mask, number));
    signal(SIGUSR1, outer);
    if (!sigsetjmp(out, 1))
        interrupted();
    afterwards();
    puts("jumped out of both handlers");
    return 0;
}
