// Each function moves a known number of bytes through one interface, to a file of its own.
#include "../case.h"
#include <aio.h>
#include <fcntl.h>
#include <fstream>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <thread>
#include <vector>

static char block[1 << 20];

static int created(const char *name) { return open(name, O_RDWR | O_CREAT | O_TRUNC, 0644); }

KEEP void plain()
{
    int file = created("plain");
    struct stat status;
    for (int i = 0; i < 3; i++)
        CHECK(write(file, block, sizeof block) == sizeof block && fsync(file) == 0);
    CHECK(pread(file, block, 1000, 0) == 1000 && fstat(file, &status) == 0 && close(file) == 0);
    CHECK(stat("./plain", &status) == 0 && stat("absent", &status) == -1 && errno == ENOENT);
}

KEEP void often(int file) { CHECK(write(file, block, 1) == 1); }
KEEP void seldom(int file) { CHECK(write(file, block, 1) == 1); }

KEEP void two_callers()
{
    int file = created("shared");
    for (int i = 0; i < 1000000; i++)
        i % 4 ? often(file) : seldom(file);
    close(file);
}

KEEP void vectors()
{
    int file = created("vectors");
    iovec parts[] = {{block, 300}, {block, 400}};
    CHECK(writev(file, parts, 2) == 700 && preadv(file, parts, 2, 200) == 500);
    int copy = created("copy");
    off_t start = 0;
    CHECK(copy_file_range(file, &start, copy, nullptr, 600, 0) == 600);
}

KEEP void formatted()
{
    FILE *file = fopen("stdio", "w+");
    for (int i = 0; i < 100000; i++)
        fprintf(file, "%9d\n", i);
    rewind(file);
    while (getc(file) != EOF) {}
    fclose(file);
    fputs("left in the buffer", fopen("unflushed", "w"));
}

KEEP void streams()
{
    std::ofstream file("stream");
    for (int i = 0; i < 100000; i++)
        file << "12345" << '\n';
}

KEEP void in_the_background()
{
    aiocb request = {};
    request.aio_fildes = created("aio"), request.aio_buf = block, request.aio_nbytes = 5000;
    const aiocb *list[] = {&request};
    CHECK(aio_write(&request) == 0);
    while (aio_error(&request) == EINPROGRESS)
        aio_suspend(list, 1, nullptr);
    CHECK(aio_return(&request) == 5000);
}

KEEP void in_threads()
{
    int file = created("threads");
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back([=] {
            for (int j = 0; j < 5000; j++)
                CHECK(pwrite(file, block, 7, 0) == 7);
        });
    for (auto &thread : threads)
        thread.join();
}

// Each end takes a descriptor that a file has just had.
KEEP void no_files()
{
    int first = created("plain2"), second = created("plain2"), ends[2];
    CHECK(close(first) == 0 && syscall(SYS_close, second) == 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && ends[1] == second);
    CHECK(write(ends[1], block, 1000) == 1000 && read(ends[0], block, 1000) == 1000);
    CHECK(mkfifo("fifo", 0644) == 0 && write(open("fifo", O_RDWR), block, 200) == 200);
    CHECK(write(open("/dev/null", O_WRONLY), block, 30) == 30);
}

KEEP void unseen() { CHECK(syscall(SYS_write, created("unseen"), block, 77777) == 77777); }

int main()
{
    plain(), two_callers(), vectors(), formatted(), streams();
    in_the_background(), in_threads(), no_files(), unseen();
}
