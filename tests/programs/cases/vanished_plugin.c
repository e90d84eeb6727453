// Computes in a callback from a plug-in whose memory has gone without dlclose: one copy is unmapped
// and another's file is truncated. A correct profiler does not fault on their code or their tables.
// build: cc -O2 -g -fno-optimize-sibling-calls -shared -fPIC -DPLUGIN {src} -o {dir}/unmapped.so && cc -O2 -g -fno-optimize-sibling-calls {src} -o {exe} -ldl -Wl,-z,now
// exit: 0
// path: under_unmapped;hot_leaf 0.3
// path: under_truncated;hot_leaf 0.3

#ifdef PLUGIN

void call_back(void (*callback)(void))
{
    callback();
}

#else

#include "../case.h"
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

typedef void CallBack(void (*)(void));
static CallBack *second;
static struct link_map *first_map;

KEEP void under_unmapped(void)
{
    // The code and the tables lie before the dynamic section.
    CHECK(munmap((void *)first_map->l_addr, (char *)first_map->l_ld - (char *)first_map->l_addr) == 0);
    hot_leaf(1000);
}

KEEP void under_truncated(void)
{
    CHECK(truncate("truncated.so", 0) == 0);
    hot_leaf(1000);
    _exit(0);
}

KEEP void never_return(void)
{
    under_unmapped();
    second(under_truncated);
}

int main(void)
{
    CHECK(system("cp unmapped.so truncated.so") == 0);
    void *unmapped = dlopen("./unmapped.so", RTLD_NOW), *truncated = dlopen("./truncated.so", RTLD_NOW);
    CHECK(unmapped && truncated && dlinfo(unmapped, RTLD_DI_LINKMAP, &first_map) == 0);
    second = dlsym(truncated, "call_back");
    ((CallBack *)dlsym(unmapped, "call_back"))(never_return);
    return 1;
}

#endif
