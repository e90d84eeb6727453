// Is built with neither unwind tables nor frame pointers, and calls back through libc.
// A correct profiler finds every caller from the instructions.
// build: cc -O2 -fno-optimize-sibling-calls -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer {src} -o {exe}
// exit: 0
// path: main;sort;*;compare;descend+;hot_leaf 0.9

#include "../case.h"

KEEP int descend(int depth)
{
    volatile char room[depth * 16 + 1];
    room[0] = 0;
    if (depth == 0)
        hot_leaf(10);
    return depth == 0 ? 0 : descend(depth - 1) + room[0];
}

KEEP int compare(const void *left, const void *right)
{
    return descend(5) + *(const int *)left - *(const int *)right;
}

KEEP void sort(void)
{
    int numbers[32];
    for (int i = 0; i < 32; i++)
        numbers[i] = i * 13 % 32;
    qsort(numbers, 32, sizeof *numbers, compare);
    CHECK(numbers[31] == 31);
}

int main(void)
{
    sort();
    puts("sorted");
    return 0;
}
