// Writes three bytes to each of so many numbered files, and then four to one more.
#include "../case.h"
#include <fcntl.h>

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    char name[32];
    for (int i = 0; i < atoi(argv[1]); i++) {
        sprintf(name, "run7.out.%04d", i);
        int file = open(name, O_WRONLY | O_CREAT, 0644);
        CHECK(write(file, "abc", 3) == 3 && close(file) == 0 && unlink(name) == 0);
    }
    CHECK(write(creat("result", 0644), "done", 4) == 4);
}
