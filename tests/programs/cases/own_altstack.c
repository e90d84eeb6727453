// Runs handlers on its own alternate stacks: a roomy one, one just large enough, and one after its
// main stack has overflowed. A correct profiler leaves them there and writes nothing on them.
// build: cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe}
// exit: 0
// path: main;on_roomy_stack;raise;*;compute_in_handler;hot_leaf 0.25
// path: main;beside_tiny_stack;hot_leaf 0.25
// whole: 0.9

#include "../case.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

static char roomy[1 << 20], tiny[8192];
static sigjmp_buf recovery;

static void check_on_roomy(void)
{
    stack_t now;
    char *here = __builtin_frame_address(0);
    CHECK(here > roomy && here < roomy + sizeof roomy);
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_sp == roomy && now.ss_flags == SS_ONSTACK);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == -1 && errno == EPERM);
}

static void nested(int number)
{
    (void)number;
    check_on_roomy();
}

KEEP void compute_in_handler(int number, siginfo_t *info, void *context)
{
    volatile char large[600000];
    sigset_t blocked;
    large[0] = 1;
    CHECK(info->si_signo == number && context);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0);
    CHECK(sigismember(&blocked, number) && !sigismember(&blocked, SIGTERM));
    CHECK(raise(SIGUSR2) == 0);
    hot_leaf(1000);
    check_on_roomy();
}

static void recover(int number)
{
    check_on_roomy();
    siglongjmp(recovery, number);
}

KEEP void on_roomy_stack(void)
{
    struct sigaction action = {.sa_sigaction = compute_in_handler, .sa_flags = SA_ONSTACK | SA_SIGINFO}, old;
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR1, NULL, &old) == 0);
    CHECK(old.sa_sigaction == compute_in_handler && !sigismember(&old.sa_mask, SIGTERM));
    CHECK(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = nested, .sa_flags = SA_ONSTACK}, NULL) == 0);
    volatile double third = 1.0 / 3;
    double kept = third * 3;
    CHECK(raise(SIGUSR1) == 0 && kept == 1.0);
    CHECK(signal(SIGUSR2, SIG_DFL) == nested);
}

KEEP int overflow(int depth)
{
    volatile char frame[4000];
    frame[0] = 1;
    return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

static void *overflow_twice(void *unused)
{
    CHECK(sigaltstack(&(stack_t){roomy, 0, sizeof roomy}, NULL) == 0);
    for (int i = 0; i < 2; i++)
        CHECK(sigsetjmp(recovery, 1) == SIGSEGV || overflow(0) < 0);
    return unused;
}

KEEP void beside_tiny_stack(void)
{
    memset(tiny, 42, sizeof tiny);
    CHECK(sigaltstack(&(stack_t){tiny, 0, 100}, NULL) == -1 && errno == ENOMEM);
    CHECK(sigaltstack(&(stack_t){tiny, 0, sizeof tiny}, NULL) == 0);
    hot_leaf(1000);
    for (size_t i = 0; i < sizeof tiny; i++)
        CHECK(tiny[i] == 42);
}

int main(void)
{
    stack_t old;
    pthread_t thread;
    CHECK(sigaltstack(&(stack_t){roomy, 0, sizeof roomy}, &old) == 0 && old.ss_flags == SS_DISABLE);
    on_roomy_stack();
    beside_tiny_stack();
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_ONSTACK}, NULL) == 0);
    CHECK(pthread_create(&thread, NULL, overflow_twice, NULL) == 0 && pthread_join(thread, NULL) == 0);
    puts("every handler ran where it should");
    return 0;
}
