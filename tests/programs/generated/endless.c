// Runs generated code from which no return can be reached, after a shell command that may describe it.
// The command finds the code's address in $CODE. With "bare", the code keeps no frame pointer.
//
// usage: endless framed|bare COMMAND
#include "../case.h"
#include <string.h>
#include <sys/mman.h>

KEEP void callback(void) {
  static int calls;
  if (++calls == 100) exit(0);
}

static const unsigned char framed[] = {0x55, 0x48, 0x89, 0xe5, 0x53, 0x48, 0x83, 0xec, 0x28};
// It follows a function that has a frame pointer, and has its caller's in the register.
static const unsigned char bare[] = {0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3, 0x53, 0x48, 0x83, 0xec, 0x60};
static const unsigned char loop[] = {
    0x48, 0x89, 0xfb,          // mov %rdi, %rbx
    0xb9, 0, 0, 0x20, 0,       // outer: mov $0x200000, %ecx
    0x48, 0x0f, 0xaf, 0xc0,    // inner: imul %rax, %rax
    0x48, 0x0f, 0xaf, 0xc0,    // imul %rax, %rax
    0xff, 0xc9, 0x75, 0xf4,    // dec %ecx; jnz inner
    0xff, 0xd3, 0xeb, 0xeb,    // call *%rbx; jmp outer
};

KEEP void enter(void (*code)(void (*)(void))) { code(callback); }

int main(int argc, char **argv) {
  CHECK(argc == 3);
  int is_bare = strcmp(argv[1], "bare") == 0;
  size_t opening = is_bare ? sizeof bare : sizeof framed;
  char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(page != MAP_FAILED);
  memcpy(page, is_bare ? bare : framed, opening);
  memcpy(page + opening, loop, sizeof loop);
  char address[32];
  snprintf(address, sizeof address, "%lx", (unsigned long)page);
  CHECK(setenv("CODE", address, 1) == 0 && system(argv[2]) == 0);
  enter((void *)(page + 6 * is_bare));
}
