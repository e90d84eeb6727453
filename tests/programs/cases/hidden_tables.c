// Makes a library that it was linked with unreadable, and computes in a callback from that library.
// A correct profiler does not fault on it, and still unwinds the rest of the program afterwards.
// build: cc -O2 -g -fno-optimize-sibling-calls -shared -fPIC -DLIBRARY {src} -o {dir}/libhidden.so && cc -O2 -g -fno-optimize-sibling-calls {src} -o {exe} -L{dir} -lhidden -Wl,-rpath,{dir},-z,now -ldl
// exit: 0
// path: while_hidden;hot_leaf 0.3
// path: _start;*;main;afterwards;hot_leaf 0.3

#ifdef LIBRARY

void call_back(void (*callback)(void))
{
    callback();
}

#else

#include "../case.h"
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

void call_back(void (*callback)(void));

KEEP void while_hidden(void)
{
    Dl_info library;
    struct link_map *map;
    CHECK(dladdr1(dlsym(RTLD_NEXT, "call_back"), &library, (void **)&map, RTLD_DL_LINKMAP));
    // The code and the tables lie before the page of the dynamic section.
    size_t bytes = ((char *)map->l_ld - (char *)library.dli_fbase) & -getpagesize();
    CHECK(mprotect(library.dli_fbase, bytes, PROT_NONE) == 0);
    hot_leaf(1000);
    CHECK(mprotect(library.dli_fbase, bytes, PROT_READ | PROT_EXEC) == 0);
}

KEEP void afterwards(void)
{
    hot_leaf(1000);
}

int main(void)
{
    call_back(while_hidden);
    afterwards();
    return 0;
}

#endif
