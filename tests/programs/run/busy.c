// Uses so many seconds of CPU time, as a rank if built with -DRANK, and then does as told:
//   busy SECONDS [crash | quick | daemon | wait FILE | linger FILE | run COMMAND | spawn]
// `wait` creates FILE and sleeps until it is removed. `linger` also counts SIGINT and SIGTERM.

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifdef RANK
#include <mpi.h>
#endif

static volatile sig_atomic_t signals;

static void count(int signal)
{
    (void)signal;
    signals++;
    (void)!write(1, "signal\n", 7);
}

__attribute__((noinline)) void spin(double seconds)
{
    clock_t end = clock() + seconds * CLOCKS_PER_SEC;
    while (clock() < end)
        for (volatile int i = 0; i < 100000; i++) {}
}

int main(int argc, char **argv)
{
#ifdef RANK
    MPI_Init(&argc, &argv);
#endif
    const char *then = argc > 2 ? argv[2] : "";
    spin(atof(argv[1]));
    if (!strcmp(then, "crash"))
        raise(SIGSEGV);
    if (!strcmp(then, "quick"))
        quick_exit(0);
    if (!strcmp(then, "daemon"))
        return daemon(1, 0);
    if (!strcmp(then, "run") && system(argv[3]))
        return 1;
    if (!strcmp(then, "linger")) {
        signal(SIGINT, count);
        signal(SIGTERM, count);
    }
    if (!strcmp(then, "wait") || !strcmp(then, "linger")) {
        FILE *file = fopen(argv[3], "w");
        fprintf(file, "%d\n", getpid());
        fclose(file);
        while (access(argv[3], F_OK) == 0)
            usleep(10000);
    }
#ifdef RANK
    MPI_Comm others;
    MPI_Comm_get_parent(&others);
    if (!strcmp(then, "spawn"))
        MPI_Comm_spawn(argv[0], (char *[]){argv[1], NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others,
                       MPI_ERRCODES_IGNORE);
    if (others != MPI_COMM_NULL)
        MPI_Comm_disconnect(&others);
    MPI_Finalize();
#endif
    return signals;
}
