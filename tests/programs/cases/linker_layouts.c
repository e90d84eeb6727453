// A non-PIE program runs plug-ins from three linkers, and others with no start files, no table
// index or no build ID. A correct profiler unwinds through each.
// build: plugin() { name=$1; shift; cc -O2 -g -fno-optimize-sibling-calls -shared -fPIC -DPLUGIN=$name "$source" -o $name.so "$@"; }; source={src}; plugin gold -fuse-ld=gold && plugin lld -fuse-ld=lld && plugin packed -Wl,-z,noseparate-code,--hash-style=sysv,--build-id=none && plugin bare -nostartfiles && plugin unindexed -Wl,--no-eh-frame-hdr && cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe} -no-pie -fno-pie -ldl
// exit: 0
// path: main;gold;hot_leaf 0.04
// path: main;lld;hot_leaf 0.04
// path: main;packed;hot_leaf 0.04
// path: main;bare;hot_leaf 0.04
// path: main;unindexed;hot_leaf 0.04
// path: main;dlopen;*;constructor;hot_leaf 0.2
// whole: 0.97

#include "../case.h"
#include <dlfcn.h>

#ifdef PLUGIN

__attribute__((constructor)) static void constructor(void)
{
    hot_leaf(200);
}

void PLUGIN(void)
{
    hot_leaf(250);
}

#else

int main(void)
{
    const char *names[] = {"gold", "lld", "packed", "bare", "unindexed"};
    for (int i = 0; i < 5; i++) {
        char path[32];
        snprintf(path, sizeof path, "./%s.so", names[i]);
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin);
        ((void (*)(void))dlsym(plugin, names[i]))();
    }
    puts("every plug-in ran");
    return 0;
}

#endif
