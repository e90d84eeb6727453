// After Python 3.9 has ended, gets the memory of its thread state from malloc, and puts a bad address
// where that had its innermost frame.
#include "../case.h"
#include <stdint.h>
#include <time.h>

enum { FRAME_OFFSET = 24 };
void *PyThreadState_Get(void);
static uintptr_t place;

static void late(void) {
  for (int attempt = 0; attempt < 1000000; attempt++) {
    size_t size = attempt % 2 ? 40 : 264;
    char *block = malloc(size);
    if (place - (uintptr_t)block > size - sizeof place) continue;
    *(volatile uintptr_t *)place = 0x4040404040404040;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;) {}
    puts("reused");
    return;
  }
}

void arm(void) {
  place = (uintptr_t)PyThreadState_Get() + FRAME_OFFSET;
  atexit(late);
}
