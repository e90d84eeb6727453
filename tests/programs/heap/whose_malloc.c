// Says whether its calls of malloc go straight to libc's.
#include "../case.h"
#include <dlfcn.h>

int main(void)
{
    puts((void *)malloc == dlsym(dlopen("libc.so.6", RTLD_NOW), "malloc") ? "libc" : "another");
}
