// Computes while it holds the loader's locks, in a constructor, a destructor and a callback of
// dl_iterate_phdr, and each time waits there for a new thread and a child. A correct profiler
// needs neither lock for a sample, a thread or a fork.
// build: cc -O2 -g -fno-optimize-sibling-calls -pthread -shared -fPIC -DPLUGIN {src} -o {dir}/locking.so && cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe} -ldl
// exit: 0
// path: main;dlopen;*;on_load;work;hot_leaf 0.1
// path: main;dlclose;*;on_unload;work;hot_leaf 0.1
// path: main;dl_iterate_phdr;on_object;work;hot_leaf 0.1
// path: fork_and_compute;hot_leaf 0.25
// whole: 0.95

#include "../case.h"
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>

KEEP static void *fork_and_compute(void *unused)
{
    int status;
    pid_t child = fork();
    hot_leaf(150);
    if (child == 0)
        _exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return unused;
}

static void work(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fork_and_compute, NULL) == 0);
    hot_leaf(400);
    CHECK(pthread_join(thread, NULL) == 0);
}

#ifdef PLUGIN

KEEP __attribute__((constructor)) void on_load(void)
{
    work();
}

KEEP __attribute__((destructor)) void on_unload(void)
{
    work();
}

#else

KEEP int on_object(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    work();
    return 1;
}

int main(void)
{
    void *plugin = dlopen("./locking.so", RTLD_NOW);
    CHECK(plugin && dlclose(plugin) == 0);
    CHECK(dl_iterate_phdr(on_object, NULL) == 1);
    puts("nothing waited for the loader");
    return 0;
}

#endif
