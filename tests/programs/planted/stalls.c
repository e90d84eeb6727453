// Computes a little, and sleeps much, as a program that waits for a slow file system does.
#include "../case.h"

KEEP static void advance(void) { hot_leaf(40); }
KEEP static void checkpoint(void) { usleep(40000); }

int main(void)
{
    for (int step = 0; step < 20; step++) {
        advance();
        checkpoint();
    }
}
