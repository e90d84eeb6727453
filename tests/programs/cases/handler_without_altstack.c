// Asks for an alternate stack that it never provides, as Python does for every handler. A correct
// profiler runs such a handler on the thread's own stack, and none when that has overflowed.
// build: cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe}
// exit: 0
// path: main;raise;*;large_handler;hot_leaf 0.7
// whole: 0.99

#include "../case.h"
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

static char *in_main;

KEEP void large_handler(int number)
{
    char large[1 << 20], *volatile used = memset(large, number, sizeof large);
    CHECK(used < in_main && in_main - used < 2 << 20);
    hot_leaf(1000);
}

KEEP int overflow(int depth)
{
    volatile char frame[4000];
    frame[0] = 1;
    return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

int main(void)
{
    int status;
    in_main = __builtin_frame_address(0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = large_handler, .sa_flags = SA_ONSTACK}, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);

    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = _exit, .sa_flags = SA_ONSTACK}, NULL) == 0);
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){4 << 20, 4 << 20}) == 0);
    if (fork() == 0)
        _exit(overflow(0));
    CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    puts("each handler ran where it would");
    return 0;
}
