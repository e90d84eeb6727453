// Runs a command in a container where process_vm_readv fails, or with -DKILL is fatal.
#include "filter.h"

int main(int count, char **words)
{
#ifdef KILL
    forbid(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
#else
    forbid(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EPERM);
#endif
    return count > 1 ? execvp(words[1], words + 1) : 1;
}
