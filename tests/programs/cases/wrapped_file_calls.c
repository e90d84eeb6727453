// Calls on files keep errno, stay points of cancellation, and work in a signal handler that has a
// small stack, jumps out of a read, or forks in the middle of a write.
// build: cc -O2 -g -pthread -fexceptions -D_FORTIFY_SOURCE=2 -Wl,-z,now {src} -o {exe}
// exit: 0
#include "../case.h"
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

static int file, ends[2], cleaned;
static volatile int handled, is_child;
static sigjmp_buf out_of_read;

static void clean(void *unused) { cleaned++, (void)unused; }

static void *reader(void *stream)
{
    char byte;
    pthread_cleanup_push(clean, NULL);
    CHECK(stream ? fgetc(stream) == -2 : read(ends[0], &byte, 1) == -2);
    pthread_cleanup_pop(0);
    return NULL;
}

static void use_files(int signal)
{
    int own = open("of the handler.1", O_WRONLY | O_CREAT, 0644);
    CHECK(write(own, &signal, 1) == 1 && write(file, &signal, 1) == 1 && close(own) == 0);
    if (++handled % 50 == 0 && fork() == 0)
        is_child = 1;
}

static void jump(int signal) { siglongjmp(out_of_read, signal); }

static void every(long microseconds, void (*handler)(int))
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

int main(void)
{
    struct stat status;
    char byte = 0, *volatile unreadable = (char *)8;
    CHECK(pipe(ends) == 0 && (file = creat("file", 0644)) >= 0);
    for (int i = 0; i < 3000; i++) {
        errno = EDOM;
        CHECK(write(file, &byte, 1) == 1 && stat("file", &status) == 0 && errno == EDOM);
        CHECK(read(file, &byte, 1) == -1 && errno == EBADF && close(-1) == -1 && errno == EBADF);
        CHECK(open(unreadable, O_RDONLY) == -1 && errno == EFAULT);
    }

    for (int with_stream = 0; with_stream < 2; with_stream++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, reader, with_stream ? fdopen(dup(ends[0]), "r") : NULL);
        usleep(20000);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED && cleaned == 1 + with_stream);
    }

    long page = getpagesize(), size = getauxval(AT_MINSIGSTKSZ) + 8192;
    char *stack = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(stack, page, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack + page, .ss_size = size}, NULL) == 0);
    for (every(1000, use_files); handled < 300 && !is_child;)
        CHECK(pwrite(file, &byte, 1, 0) == 1);
    if (is_child)
        _exit(write(file, &byte, 1) != 1);
    every(0, SIG_IGN);
    for (int ending; wait(&ending) > 0;)
        CHECK(ending == 0);

    if (!sigsetjmp(out_of_read, 1))
        every(20000, jump), CHECK(read(ends[0], &byte, 1) == -2);
    every(0, SIG_IGN);
    CHECK(write(file, &byte, 1) == 1);
    puts("done");
}
