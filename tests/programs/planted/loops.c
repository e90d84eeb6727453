// Three loops that only wait for another thread, and three that look alike but work.
#include "../case.h"
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum { LINKS = 1 << 12 };

static atomic_int phase;
static struct link { struct link *next; } ring[LINKS];
static char text[1 << 20];

#ifdef __x86_64__
#define RELAX() __builtin_ia32_pause()
#else
#define RELAX() __asm__ volatile("yield")
#endif

KEEP static void politely(void) { while (phase < 1) RELAX(); }
KEEP static void watching(void) { for (long rounds = 1L << 40; phase < 2 && rounds; rounds--) {} }
KEEP static void grabbing(void) { for (int seen = 3; !atomic_compare_exchange_weak(&phase, &seen, 4);) seen = 3; }

KEEP static void *chase(struct link *at, long steps) { while (steps--) at = at->next; return at; }
KEEP static long scan(const volatile char *at) { long n = 0; while (at[n] == 0) n++; return n; }
KEEP static long add_up(const volatile char *at, long times) { long sum = 0; while (times--) sum += *at; return sum; }

static void *waiter(void *unused)
{
    politely();
    watching();
    grabbing();
    return unused;
}

#define FOR_A_WHILE(call) for (clock_t end = clock() + CLOCKS_PER_SEC; clock() < end;) call

int main(void)
{
    pthread_t thread;
    for (int nth = 0; nth < LINKS; nth++) ring[nth].next = &ring[(nth + 1) % LINKS];
    text[sizeof text - 1] = 1;
    pthread_create(&thread, NULL, waiter, NULL);
    FOR_A_WHILE(chase(ring, 1 << 22));
    phase = 1;
    FOR_A_WHILE(scan(text));
    phase = 2;
    FOR_A_WHILE(add_up(text, 1 << 22));
    phase = 3;
    return pthread_join(thread, NULL);
}
