// Starts a program in one of libc's ways, and waits for it:
//   starts WAY TIMES PROGRAM ARGUMENT
// A way that ends in `-bare` passes an empty environment.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char *nothing[] = {NULL};

static int start(const char *way, char **words)
{
    char line[4096];
    snprintf(line, sizeof line, "%s %s", words[0], words[1]);
    pid_t child = -1;
    int status = -1;
    if (!strcmp(way, "system"))
        return system(line);
    if (!strcmp(way, "system-bare"))
        return clearenv() || system(line);
    if (!strcmp(way, "popen"))
        return pclose(popen(line, "r"));
    if (!strcmp(way, "spawn"))
        posix_spawn(&child, words[0], NULL, NULL, words, environ);
    else if (!strcmp(way, "spawnp"))
        posix_spawnp(&child, words[0], NULL, NULL, words, environ);
    else if (!strcmp(way, "spawn-bare"))
        posix_spawn(&child, words[0], NULL, NULL, words, nothing);
    else if (!strcmp(way, "vfork")) {
        if ((child = vfork()) == 0)
            _exit(execv(words[0], words));
    } else if ((child = fork()) == 0) {
        if (execv("/no/such/program", words) != -1 || errno != ENOENT)
            _exit(1);
        if (!strcmp(way, "fexecve"))
            fexecve(open(words[0], O_RDONLY), words, environ);
        if (!strcmp(way, "execle-bare"))
            execle(words[0], words[0], words[1], NULL, nothing);
        if (!strcmp(way, "syscall"))
            syscall(SYS_execve, words[0], words, environ);
        _exit(execvp(words[0], words));
    }
    waitpid(child, &status, 0);
    return status;
}

int main(int argc, char **argv)
{
    for (int left = atoi(argv[2]); left > 0; left--)
        if (argc != 5 || start(argv[1], argv + 3))
            return 1;
    return 0;
}
