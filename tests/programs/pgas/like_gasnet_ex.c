// Has the names and arguments of a GASNet-EX that is linked in. Each of two ranks sends to the other, and
// checks that every argument arrives.
#include <assert.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum { OWN_HANDLER = 70, PROGRAMS_HANDLER = 200 };
uint32_t gasneti_mynode = -1, gasneti_nodes;
void *gasneti_thing_that_goes_thunk_in_the_dark;
static long world, part, sum;

APART void gasnetc_AMPoll(long more) { sum += more; }

APART int gasnetc_AMRequestMediumM(void *team, uint32_t rank, uint8_t handler, void *data, size_t bytes,
                                   void *event, uint32_t flags, int count, ...)
{
    va_list more;
    va_start(more, count);
    gasnetc_AMPoll(rank + handler + bytes + flags + va_arg(more, int));
    va_end(more);
    return 0;
}

APART int gasnete_get_nbi(void *team, void *to, uint32_t rank, void *from, size_t bytes)
{
    gasnetc_AMRequestMediumM(team, rank, OWN_HANDLER, 0, bytes, 0, 0, 1, 0);
    gasnetc_AMPoll(bytes);
    return 0;
}

APART void gasnete_get_nb(void *team, void *to, uint32_t rank, void *from, size_t bytes)
{
    volatile size_t kept = bytes;
    if (gasnete_get_nbi(team, to, rank, from, bytes) == 0)
        gasnetc_AMPoll(kept);
}

APART void gasnetc_AM_PrepareRequestMedium(void *team, uint32_t rank)
{
    volatile uint32_t kept = rank;
    gasnetc_AMPoll(kept);
}

APART void gasnetc_AM_CommitRequestMediumM(uint8_t handler, size_t bytes)
{
    volatile size_t kept = bytes;
    gasnetc_AMPoll(kept);
}

// It has no room for a jump.
__asm__(".text; .globl gasnete_put_nb; .type gasnete_put_nb, %function\n"
        "gasnete_put_nb: ret; .size gasnete_put_nb, . - gasnete_put_nb");
void gasnete_put_nb(void);

APART void exchange(uint32_t other)
{
    for (int i = 0; i < 1000; i++)
        gasnetc_AMRequestMediumM(&world, other, PROGRAMS_HANDLER, 0, 24, 0, 3, 1, 5);
    assert(sum == 1000 * (other + PROGRAMS_HANDLER + 24 + 3 + 5));
    gasnetc_AMRequestMediumM(&part, 9, PROGRAMS_HANDLER, 0, 1, 0, 0, 1, 0);
    gasnetc_AM_PrepareRequestMedium(&world, other);
    gasnetc_AM_CommitRequestMediumM(PROGRAMS_HANDLER, 100);
    if (other == 0)
        gasnete_get_nb(&world, 0, other, 0, 8192);
    gasnete_put_nb();
}

int main(void)
{
    if (getpid() == 0)
        return gethostid();
    gasneti_thing_that_goes_thunk_in_the_dark = &world;
    gasneti_nodes = 2;
    gasneti_mynode = fork() == 0;
    exchange(1 - gasneti_mynode);
    // The collector reads a rank while it runs.
    for (volatile int i = 0; i < 100000000; i++) {}
    int status = 0;
    wait(&status);
    return status != 0;
}
