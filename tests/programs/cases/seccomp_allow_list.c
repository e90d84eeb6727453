// Allows itself little more than signal handlers and threads, in all its threads at once. Then it
// takes page faults, starts a thread and exits, each of which a profiler would make calls for.
// A correct profiler keeps to the filter, and goes on sampling.
// build: cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe}
// exit: 0
// path: main;confined;hot_leaf 0.3
// path: earlier;hot_leaf 0.15

#include "../seccomp.h"
#include <pthread.h>
#include <string.h>

static pthread_barrier_t filtered;
static char fresh[64 << 20];

KEEP static void *earlier(void *unused)
{
    pthread_barrier_wait(&filtered);
    hot_leaf(1000);
    return unused;
}

KEEP static void *later(void *unused)
{
    hot_leaf(100);
    return unused;
}

KEEP static void confined(void)
{
    hot_leaf(2000);
    memset(fresh, 1, sizeof fresh);
    __asm__ volatile("" : : "r"(fresh) : "memory");
}

int main(void)
{
    struct sock_filter rules[] = {
        LOAD(nr), ON(write, ALLOW), ON(exit, ALLOW), ON(exit_group, ALLOW), ON(futex, ALLOW),
        ON(rt_sigreturn, ALLOW), ON(rt_sigprocmask, ALLOW), ON(mmap, ALLOW), ON(munmap, ALLOW),
        ON(mprotect, ALLOW), ON(madvise, ALLOW), ON(clone, ALLOW), ON(clone3, ALLOW), ON(brk, ALLOW),
        ON(rseq, ALLOW), ON(set_robust_list, ALLOW), FINALLY(KILL_PROCESS),
    };
    pthread_t threads[2];
    pthread_barrier_init(&filtered, NULL, 2);
    CHECK(!pthread_create(&threads[0], NULL, earlier, NULL));
    usleep(100000);
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    // libseccomp finds out what the kernel supports in this way.
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) < 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL) < 0);
    CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, PROGRAM(rules)));
    pthread_barrier_wait(&filtered);
    confined();
    CHECK(!pthread_create(&threads[1], NULL, later, NULL));
    CHECK(!pthread_join(threads[0], NULL) && !pthread_join(threads[1], NULL));
    SAY("done");
    return 0;
}
