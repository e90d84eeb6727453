// In OpenSHMEM: element 1 reads from element 0, and each writes to the other.
#include <assert.h>
#include <shmem.h>

#define APART __attribute__((noipa))

static long word = 7, counter;
static double mine[512], theirs[512], single;

APART static void fetch(void) { assert(shmem_long_g(&word, 0) == 7); }

APART static void publish(int to)
{
    shmem_double_put(theirs, mine, 512, to);
    shmem_double_p(&single, 2.5, to);
    shmem_long_atomic_add(&counter, 3, to);
}

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    for (int i = 0; me == 1 && i < 4000; i++)
        fetch();
    for (int i = 0; i < 10; i++)
        publish(1 - me);
    shmem_barrier_all();
    assert(single == 2.5 && counter == 30);
    shmem_finalize();
}
