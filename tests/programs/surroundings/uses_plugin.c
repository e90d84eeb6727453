// Loads a plug-in, and runs it. Before that it moves a second file, if given, to the plug-in's path.
#include "../case.h"
#include <dlfcn.h>

int main(int count, char **words)
{
    void *plugin = dlopen(words[1], RTLD_NOW);
    CHECK(plugin);
    if (count > 2) {
        sleep(3);
        CHECK(!rename(words[2], words[1]));
    }
    ((void (*)(void))dlsym(plugin, "in_plugin"))();
    CHECK(!dlclose(plugin) && !dlopen(words[1], RTLD_NOW | RTLD_NOLOAD));
    return 0;
}
