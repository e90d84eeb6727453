// Each `by_` function holds 32 MiB at the peak, allocated in its own way. Only `by_leaking` and half of
// `by_mapping` are left at the end. With an argument, it is killed at the peak.
#include "../case.h"
#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <thread>

enum : size_t { EACH = 32 << 20, PIECE = 256, PIECES = EACH / PIECE };
static void *volatile kept, *pieces[PIECES];

KEEP void *by_malloc() { return malloc(EACH); }
KEEP void *by_calloc() { return calloc(EACH / 8, 8); }
KEEP char *by_new() { return new char[EACH]; }

KEEP void *by_alignment()
{
    void *block;
    CHECK(posix_memalign(&block, 4096, EACH) == 0);
    return block;
}

KEEP void *by_realloc()
{
    void *block = nullptr;
    for (size_t size = 1; size <= EACH; size *= 2)
        block = realloc(block, size);
    return block;
}

KEEP char *by_mapping()
{
    CHECK(mmap(nullptr, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    void *start = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t size = 4096; size < EACH; size *= 2)
        start = mremap(start, size, 2 * size, MREMAP_MAYMOVE);
    return (char *)start;
}

KEEP void by_another_thread()
{
    for (auto &piece : pieces)
        piece = malloc(PIECE);
}

KEEP void by_leaking()
{
    char text[PIECE] = {};
    memset(text, 'x', PIECE - 1);
    for (size_t i = 0; i < PIECES; i++)
        kept = strdup(text);
}

KEEP void churn()
{
    for (int i = 0; i < 1 << 20; i++)
        free(kept = malloc(1024));
}

int main(int argc, char **)
{
    void *blocks[] = {by_realloc(), by_malloc(), by_calloc(), by_alignment()};
    char *array = by_new(), *mapping = by_mapping();
    std::thread(by_another_thread).join();
    by_leaking();
    if (argc > 1)
        raise(SIGKILL);
    for (void *block : blocks)
        free(block);
    for (void *piece : pieces)
        free(piece);
    delete[] array;
    munmap(mapping + EACH / 4, EACH / 2);
    churn();
}
