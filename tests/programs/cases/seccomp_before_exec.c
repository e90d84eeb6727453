// A sandbox that kills whatever opens a Unix socket, and then starts programs in every usual way.
// A correct profiler does not start in them, since they cannot know of the filter.
// build: cc -O2 -g -fno-optimize-sibling-calls {src} -o {exe}
// exit: 0
// path: main;hot_leaf 0.5

#include "../seccomp.h"
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

static void expect_success(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

// Shells and interpreters pass on a copy that they made when they started.
static char **copy_of_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    while (count--)
        copy[count] = strdup(environ[count]);
    return copy;
}

int main(int count, char **words)
{
    if (count > 1) {
        SAY("the child ran");
        return 0;
    }
    struct sock_filter rules[] = {
        LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
        LOAD(args[0]), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_UNIX, 0, 1), FINALLY(KILL_PROCESS),
        FINALLY(ALLOW),
    };
    char *again[] = {words[0], "child", NULL}, **copy = copy_of_environment();
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, PROGRAM(rules)));
    hot_leaf(2000);

    for (int way = 0; way < 3; way++) {
        pid_t child = fork();
        if (child == 0) {
            way == 0   ? execv(words[0], again)
            : way == 1 ? execve(words[0], again, copy)
                       : execle(words[0], words[0], "child", NULL, copy);
            _exit(1);
        }
        expect_success(child);
    }
    pid_t child;
    CHECK(!posix_spawn(&child, words[0], NULL, NULL, again, copy));
    expect_success(child);
    return 0;
}
