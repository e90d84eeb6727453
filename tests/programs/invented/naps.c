// Asks for 3,700 microseconds of sleep, and does all that makes the invented source panic.
#include "../case.h"
#include <dlfcn.h>
#include <pthread.h>

KEEP static void nap(int microseconds)
{
    usleep(microseconds);
}

KEEP static void *restless(void *unused)
{
    for (int i = 0; i < 7; i++)
        nap(100);
    return unused;
}

KEEP static void tired(void)
{
    nap(0);
    nap(3000);
}

static void *load(void *name)
{
    CHECK(dlopen(name, RTLD_NOW));
    return NULL;
}

int main(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, restless, NULL) && !pthread_join(thread, NULL));
    // The second load would hang if the first one's panic had left the loader locked.
    load("libm.so.6");
    CHECK(!pthread_create(&thread, NULL, load, "libresolv.so.2") && !pthread_join(thread, NULL));
    hot_leaf(1000);
    tired();
    puts("done");
    return 0;
}
