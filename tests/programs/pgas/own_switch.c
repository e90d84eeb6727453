// Switches between a task and its scheduler as Qthreads does: by assembly without unwind tables, which
// resumes a context from a record. Both run on stacks of their own, which end with a return address of 0.
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noipa))

typedef struct { uint64_t saved[6], sp, pc; uint32_t control; } context;
int save(context *) __attribute__((returns_twice));
void resume(context *);
__asm__(".text; .globl save, resume; .type save, @function; .type resume, @function\n"
        "save: .set at, 0; .irp name, rbp, rbx, r12, r13, r14, r15; mov %\\name, at(%rdi); .set at, at + 8; .endr\n"
        "  lea 8(%rsp), %rax; mov %rax, 48(%rdi); mov (%rsp), %rax; mov %rax, 56(%rdi)\n"
        "  stmxcsr 64(%rdi); xor %eax, %eax; ret; .size save, . - save\n"
        "resume: .set at, 0; .irp name, rbp, rbx, r12, r13, r14, r15; mov at(%rdi), %\\name; .set at, at + 8; .endr\n"
        "  ldmxcsr 64(%rdi); mov 48(%rdi), %rsp; ldmxcsr 64(%rdi); pushq 56(%rdi); mov $1, %eax; ret\n"
        "  .size resume, . - resume");

static context first, scheduling, working;

APART static void swap(context *from, context *to)
{
    if (save(from) == 0)
        resume(to);
}

APART static void task(void)
{
    for (;;)
        swap(&working, &scheduling);
}

APART static void scheduler(void)
{
    while (clock() < CLOCKS_PER_SEC)
        for (int turn = 0; turn < 100000; turn++) {
            for (volatile int i = 0; i < 10; i++) {}
            swap(&scheduling, &working);
        }
    resume(&first);
}

static void prepare(context *fresh, void (*function)(void))
{
    enum { WORDS = 8192 };
    uint64_t *stack = calloc(WORDS, sizeof *stack);
    *fresh = (context){.sp = (uint64_t)&stack[WORDS - 1], .pc = (uint64_t)function, .control = 0x1f80};
}

int main(void)
{
    prepare(&scheduling, scheduler);
    prepare(&working, task);
    swap(&first, &scheduling);
}
