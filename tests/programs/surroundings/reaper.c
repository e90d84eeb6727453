// Waits for every child, as the first process of a container does.
#include <sys/wait.h>

int main(void)
{
    while (wait(0) > 0) {}
    return 0;
}
