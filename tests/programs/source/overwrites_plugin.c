// Runs a plug-in, unloads it, and then overwrites its file in place. With -DPLUGIN, the plug-in.
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

#ifdef PLUGIN
static __attribute__((noipa)) void private_work(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 2; clock() < end;)
        for (volatile int turn = 0; turn < 100000; turn++) {}
}

void entry(void) { private_work(); }
#else
int main(int count, char **words) {
    void *plugin = dlopen(words[count - 1], RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "entry"))();
    return dlclose(plugin) || fputs("gone", fopen(words[count - 1], "w")) < 0;
}
#endif
