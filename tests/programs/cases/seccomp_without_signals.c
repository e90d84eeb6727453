// One process forbids itself to return from a signal handler, and its child enters strict mode.
// A correct profiler stops sampling each beforehand, and keeps what it had.
// build: cc -O2 -g -fno-optimize-sibling-calls {src} -o {exe}
// exit: 0
// path: main;free_to_be_sampled;hot_leaf 0.5

#include "../seccomp.h"
#include <sys/wait.h>

KEEP static void free_to_be_sampled(void)
{
    hot_leaf(2000);
}

int main(void)
{
    free_to_be_sampled();
    pid_t child = fork();
    if (child == 0) {
        CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
        hot_leaf(200);
        syscall(SYS_exit, 0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    struct sock_filter rules[] = {LOAD(nr), ON(write, ALLOW), ON(exit_group, ALLOW), FINALLY(KILL_PROCESS)};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, PROGRAM(rules)));
    hot_leaf(200);
    SAY("done");
    return 0;
}
