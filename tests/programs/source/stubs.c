// Calls through each kind of PLT stub: to an import, to one whose address is also taken, and to a
// function that is chosen at load time.
void imported(void), also_addressed(void);

static void plain(void) {}
static void (*choose(void))(void) { return plain; }
static void chosen(void) __attribute__((ifunc("choose")));

void *calls(void) {
    imported();
    also_addressed();
    chosen();
    return (void *)also_addressed;
}
