// Blocks all signals through a context and through sigsuspend, and resets them all with the bare
// system call. A correct profiler samples through all three, and leaves nothing pending.
// build: cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe}
// exit: 0
// path: in_context;compute_with_all_blocked;hot_leaf 0.2
// path: main;sigsuspend;*;during_wait;compute_with_all_blocked;hot_leaf 0.2
// path: main;after_reset;hot_leaf 0.2

#include "../case.h"
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

static void compute_with_all_blocked(void)
{
    sigset_t blocked, pending;
    hot_leaf(600);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && sigpending(&pending) == 0);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        CHECK(sigismember(&blocked, number) && !sigismember(&pending, number));
}

KEEP void in_context(void)
{
    compute_with_all_blocked();
}

KEEP void during_wait(int number)
{
    (void)number;
    compute_with_all_blocked();
}

KEEP void after_reset(void)
{
    for (int number = 1; number <= SIGRTMAX; number++) {
        long usual[4] = {0}, old[4] = {1};
        if (number != SIGKILL && number != SIGSTOP)
            CHECK(syscall(SYS_rt_sigaction, number, usual, old, 8) == 0);
        CHECK(number < SIGRTMIN || old[0] == 0);
    }
    hot_leaf(600);
}

int main(void)
{
    static char stack[1 << 16];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    sigfillset(&there.uc_sigmask);
    makecontext(&there, in_context, 0);
    CHECK(swapcontext(&here, &there) == 0);

    sigset_t one, others;
    sigemptyset(&one), sigaddset(&one, SIGUSR1);
    sigfillset(&others), sigdelset(&others, SIGUSR1);
    signal(SIGUSR1, during_wait);
    CHECK(sigprocmask(SIG_BLOCK, &one, NULL) == 0 && raise(SIGUSR1) == 0);
    CHECK(sigsuspend(&others) == -1 && errno == EINTR);

    after_reset();
    puts("every mask held");
    return 0;
}
