// Calls most of what the agent exports, for a C library under which it must only pass calls on.
#include "../case.h"
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static volatile sig_atomic_t caught;

static void catch(int signal)
{
    caught = signal;
}

static void *same(void *value)
{
    return value;
}

int main(void)
{
    pthread_t thread;
    void *result;
    CHECK(!pthread_create(&thread, NULL, same, &thread) && !pthread_join(thread, &result));
    CHECK(result == &thread && syscall(SYS_getpid) == getpid());
    sigset_t none;
    sigemptyset(&none);
    CHECK(!sigaction(SIGUSR1, &(struct sigaction){.sa_handler = catch}, NULL));
    CHECK(!sigprocmask(SIG_SETMASK, &none, NULL) && !raise(SIGUSR1) && caught == SIGUSR1);
    void *self = dlopen(NULL, RTLD_NOW);
    CHECK(dlsym(self, "puts") && !dlclose(self) && !mlockall(MCL_CURRENT));
    if (fork() == 0)
        execlp("echo", "echo", "a child", NULL);
    CHECK(wait(NULL) > 0);
    puts("done");
    return 3;
}
