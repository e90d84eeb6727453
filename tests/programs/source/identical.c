// Two functions that compile to the same code, and one that has two names.
#define BODY { unsigned x = 1; while (n--) x = x * 3 % 65537; return x; }

static __attribute__((noinline)) unsigned checksum(long n) BODY
static __attribute__((noinline)) unsigned decode(long n) BODY

unsigned solve(long n) { return checksum(n) + 5 * decode(n + 1); }
unsigned old_solve(long) __attribute__((weak, alias("solve")));
