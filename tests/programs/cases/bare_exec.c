// A second thread replaces the program by a bare system call, with no agent in the next one. A clock
// that outlived that, or that was started too late, would kill the successor with its signal.
// build: cc -O2 -g -pthread {src} -o {exe}
// exit: 0
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void compute(long milliseconds) {
  struct timespec t, start;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    for (volatile int i = 0; i < 50000; i++) {}
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  } while ((t.tv_sec - start.tv_sec) * 1000 + (t.tv_nsec - start.tv_nsec) / 1000000 < milliseconds);
}

static void *replace(void *milliseconds) {
  compute((long)milliseconds);
  char *words[] = {"successor", "now", NULL}, *variables[] = {NULL};
  syscall(SYS_execve, "/proc/self/exe", words, variables);
  _exit(3);
}

int main(int argc, char **argv) {
  if (argc > 1) return compute(80), argv[0][0] != 's';
  for (long milliseconds = 10; milliseconds < 130; milliseconds += 7) {
    pthread_t thread;
    int status;
    if (fork() == 0) {
      if (milliseconds % 2) replace((void *)milliseconds);
      pthread_create(&thread, NULL, replace, (void *)milliseconds);
      pause();
    }
    wait(&status);
    printf("%d\n", status);
    fflush(stdout);
  }
  return 0;
}
