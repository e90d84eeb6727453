/*
 * Two worker threads under a main thread that only waits. The argument plants one cause of slowness.
 *
 * Run: ./pool none|skew|serial
 */
#include <pthread.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

enum { WORKERS = 2, ITEMS = 1000000, STEPS = 60 };

static const char *plant;
static volatile long seed;

static int planted(const char *name) { return !strcmp(plant, name); }

NOINLINE static double digest(long items, double value)
{
    for (long i = 0; i < items * STEPS; i++)
        value = 0.5 * value + 1.0 / (1.0 + value);
    return value;
}

NOINLINE static void *work(void *late)
{
    long items = !planted("skew") ? ITEMS : late ? ITEMS * 18 / 10 : ITEMS * 2 / 10;
    return digest(items, seed) > 0 ? NULL : late;
}

NOINLINE static double read_input(void) { return digest(ITEMS, seed); }

int main(int argc, char **argv)
{
    plant = argv[argc - 1];
    if (planted("serial") && read_input() < 0)
        return 1;
    pthread_t workers[WORKERS];
    for (long worker = 0; worker < WORKERS; worker++)
        pthread_create(&workers[worker], NULL, work, (void *)worker);
    for (int worker = 0; worker < WORKERS; worker++)
        pthread_join(workers[worker], NULL);
    return 0;
}
