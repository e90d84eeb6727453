// Preloaded, it fails to create threads as libc does at `ulimit -u`, which does not bind root.

#include <errno.h>

int pthread_create(void) { return EAGAIN; }
