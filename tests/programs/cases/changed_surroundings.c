// Leaves its directory, clears its environment, and lowers its limits before it forks, starts a
// thread and allocates most of what it may. A correct profiler needs none of what it gave up, and
// has added no descriptor, thread or child.
// build: cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe}
// exit: 0
// path: main;run_child;in_child;hot_leaf 0.2
// path: in_thread;hot_leaf 0.2

#include "../case.h"
#include <dirent.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static int entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void limit(int resource, rlim_t value)
{
    CHECK(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

KEEP void in_child(void)
{
    hot_leaf(800);
}

KEEP void *in_thread(void *unused)
{
    hot_leaf(800);
    return unused;
}

static void run_child(void)
{
    int status;
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
}

int main(void)
{
    pthread_t thread;
    CHECK(errno == 0);
    printf("%d descriptors, %d threads\n", entries("/proc/self/fd"), entries("/proc/self/task"));
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    CHECK(chdir("/") == 0 && clearenv() == 0);
    umask(0777);
    limit(RLIMIT_AS, 200 << 20);
    CHECK(mmap(NULL, 160 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    run_child();
    limit(RLIMIT_FSIZE, 4096);
    run_child();
    limit(RLIMIT_NOFILE, 0);
    CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    puts("nothing was missed");
    return 0;
}
