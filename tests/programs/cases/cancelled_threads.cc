// Cancels threads at a cancellation point and in mid-computation, and starts others through C11.
// A correct profiler runs every destructor and samples them all.
// build: c++ -O2 -g -fno-optimize-sibling-calls -fno-reorder-blocks-and-partition -pthread {src} -o {exe}
// exit: 0
// path: deferred;hot_leaf 0.1
// path: c11_task;hot_leaf 0.1
// path: at_thread_exit;hot_leaf 0.1
// whole: 0.99

#include "../case.h"
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

static sem_t ready;
static int cleanups;

struct Cleanup {
    ~Cleanup() { cleanups++; }
};

extern "C" KEEP void at_thread_exit(void *)
{
    hot_leaf(100);
}

extern "C" KEEP void *deferred(void *key)
{
    Cleanup cleanup;
    pthread_setspecific(*(pthread_key_t *)key, key);
    hot_leaf(100);
    sem_post(&ready);
    for (;;)
        pause();
}

extern "C" KEEP void *asynchronous(void *)
{
    sem_post(&ready);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    for (;;)
        hot_leaf(1);
}

extern "C" KEEP int c11_task(void *)
{
    hot_leaf(100);
    return -7;
}

int main()
{
    pthread_key_t key;
    CHECK(pthread_key_create(&key, at_thread_exit) == 0 && sem_init(&ready, 0, 0) == 0);
    for (int i = 0; i < 60; i++) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, nullptr, i % 2 ? deferred : asynchronous, &key) == 0);
        CHECK(sem_wait(&ready) == 0 && usleep(1000) == 0 && pthread_cancel(thread) == 0);
        CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    for (int i = 0; i < 30; i++) {
        thrd_t thread;
        int result;
        CHECK(thrd_create(&thread, c11_task, nullptr) == thrd_success);
        CHECK(thrd_join(thread, &result) == thrd_success && result == -7);
    }
    printf("%d destructors ran\n", cleanups);
}
