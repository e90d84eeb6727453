// The first filter forbids stopping a timer, and the second forbids handling its signal.
#include "filter.h"

int main(void)
{
    forbid(SYS_timer_settime, SECCOMP_RET_ERRNO | EPERM);
    hot_leaf(200);
    forbid(SYS_rt_sigreturn, SECCOMP_RET_KILL_PROCESS);
    hot_leaf(400);
    return 0;
}
