// A mapped stream whose descriptor passes to a pipe, a wide stream that is left open, and a file
// whose many small writes lie among a few large ones. Prints the seconds that those took.
#include "../case.h"
#include <fcntl.h>
#include <locale.h>
#include <time.h>
#include <wchar.h>

static char block[1 << 20];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(void)
{
    int ends[2];
    FILE *stream = fopen("mapped", "w");
    CHECK(fputs("ten bytes\n", stream) >= 0 && fclose(stream) == 0);
    stream = fopen("mapped", "rm");
    CHECK(fgetc(stream) == 't' && fclose(stream) == 0);
    CHECK(pipe(ends) == 0 && write(ends[1], block, 777) == 777 && read(ends[0], block, 777) == 777);

    CHECK(setlocale(LC_CTYPE, "C.UTF-8") && (stream = fopen("wide", "w")));
    for (int i = 0; i < 100; i++) fputws(L"a\u00e9", stream);

    int file = open("mixed", O_WRONLY | O_CREAT, 0644);
    double start = now();
    for (int i = 1; i <= 400000; i++) CHECK(pwrite(file, block, i % 400 ? 16 : sizeof block, 0) > 0);
    printf("%f\n", now() - start);
}
