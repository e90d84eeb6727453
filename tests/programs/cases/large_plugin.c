// Computes under a plug-in with a thousand functions, one of which has a very long unwind entry.
// A correct profiler finds the rules in tables that it can only copy piece by piece.
// build: cc -O1 -g -fno-optimize-sibling-calls -shared -fPIC -DPLUGIN {src} -o {dir}/large.so && cc -O2 -g -fno-optimize-sibling-calls {src} -o {exe} -ldl
// exit: 0
// path: _start;*;main;long_entry;step_000;hot_leaf 0.2
// path: _start;*;main;long_entry;step_567;hot_leaf 0.2
// path: _start;*;main;long_entry;step_999;hot_leaf 0.2
// whole: 0.98

#ifdef PLUGIN

#define STEP(n) __attribute__((noipa)) void step_##n(void (*work)(long)) { work(500); }
#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) \
    each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define TENS(n) TEN(STEP, n##0) TEN(STEP, n##1) TEN(STEP, n##2) TEN(STEP, n##3) TEN(STEP, n##4) \
    TEN(STEP, n##5) TEN(STEP, n##6) TEN(STEP, n##7) TEN(STEP, n##8) TEN(STEP, n##9)
TENS(0) TENS(1) TENS(2) TENS(3) TENS(4) TENS(5) TENS(6) TENS(7) TENS(8) TENS(9)

// Each turn adds three bytes to the entry.
#define ROWS(count) __asm__ volatile(".rept " #count "\n nop\n .cfi_remember_state\n .cfi_restore_state\n .endr")

void long_entry(void (*work)(long))
{
    step_000(work);
    ROWS(1000);
    step_567(work);
    ROWS(4000);
    step_999(work);
}

#else

#include "../case.h"
#include <dlfcn.h>

int main(void)
{
    void *plugin = dlopen("./large.so", RTLD_NOW);
    CHECK(plugin);
    ((void (*)(void (*)(long)))dlsym(plugin, "long_entry"))(hot_leaf);
    return 0;
}

#endif
