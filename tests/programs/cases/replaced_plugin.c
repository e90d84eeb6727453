// Unloads a plug-in and loads another from the same path, which takes the same addresses but has
// other frames. Both use thread-local storage. A correct profiler mixes up neither rules nor names.
// build: cc -O2 -g -fno-optimize-sibling-calls -shared -fPIC -DPLUGIN=first_version -DFRAME=200 {src} -o {dir}/first.so && cc -O2 -g -fno-optimize-sibling-calls -shared -fPIC -DPLUGIN=second_version -DFRAME=3000 {src} -o {dir}/second.so && cc -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {exe} -ldl
// exit: 0
// path: main;use_first;use;first_version;hot_leaf 0.3
// path: main;use_second;use;second_version;hot_leaf 0.3
// whole: 0.99

#include "../case.h"
#include <dlfcn.h>

#ifdef PLUGIN

__thread long calls[4096];

void PLUGIN(void (*work)(long))
{
    volatile char frame[FRAME];
    frame[0] = calls[0]++;
    work(250);
}

#else

static void use(const char *file, const char *name)
{
    CHECK(link(file, "plugin.so") == 0);
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    CHECK(plugin);
    ((void (*)(void (*)(long)))dlsym(plugin, name))(hot_leaf);
    CHECK(dlclose(plugin) == 0 && unlink("plugin.so") == 0);
}

KEEP void use_first(void)
{
    use("first.so", "first_version");
}

KEEP void use_second(void)
{
    use("second.so", "second_version");
}

int main(void)
{
    for (int i = 0; i < 4; i++) {
        use_first();
        use_second();
    }
    puts("both versions ran");
    return 0;
}

#endif
