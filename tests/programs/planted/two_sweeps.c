// One loop, called twice: over a fresh shared mapping, and over private memory that is in use already.
#include "../case.h"
#include <string.h>
#include <sys/mman.h>

enum { BYTES = 64 << 20 };

KEEP static void sweep(volatile char *memory)
{
    for (long at = 0; at < BYTES; at += 8) memory[at] = 1;
}

int main(void)
{
    char *own = memset(malloc(BYTES), 1, BYTES);
    char *shared = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < 30; round++) {
        sweep(shared);
        sweep(own);
        CHECK(madvise(shared, BYTES, MADV_REMOVE) == 0);
    }
}
