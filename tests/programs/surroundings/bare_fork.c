// A child that ran no fork handlers loads a library, when its parent has long had samples.
#include "../case.h"
#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>

int main(void)
{
    int status;
    pid_t child = _Fork();
    if (!child) {
        raise(SIGSTOP);
        _exit(!dlopen("libm.so.6", RTLD_NOW));
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child);
    hot_leaf(1000);
    CHECK(!kill(child, SIGCONT) && wait(&status) == child && status == 0);
    return 0;
}
