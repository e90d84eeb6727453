// Rewrites one large file again and again, and sleeps for another reason.
#include "../case.h"
#include <fcntl.h>

KEEP static void dump(void)
{
    static char field[32 << 20];
    int file = open("field", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    CHECK(write(file, field, sizeof field) == sizeof field && close(file) == 0);
}

int main(void)
{
    for (int step = 0; step < 40; step++) dump();
    return usleep(500000);
}
