// Prints the file that holds the code which its calls of malloc reach first.
#include "../case.h"
#include <dlfcn.h>

int main(void)
{
    Dl_info owner;
    CHECK(dladdr((void *)malloc, &owner));
    puts(owner.dli_fname);
}
