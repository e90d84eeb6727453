// Two processes on one CPU pass a byte back and forth for a few seconds.
#define _GNU_SOURCE
#include <sched.h>
#include <time.h>
#include <unistd.h>

int main(void) {
  int there[2], back[2];
  char byte = 0;
  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET(sched_getcpu(), &here);
  if (sched_setaffinity(0, sizeof here, &here) || pipe(there) || pipe(back)) return 1;
  if (fork() == 0) {
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {}
    return 0;
  }
  for (time_t end = time(NULL) + 3; time(NULL) < end;)
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
  return 0;
}
