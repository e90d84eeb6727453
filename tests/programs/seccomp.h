// What the programs that confine themselves share.
#include "case.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FINALLY(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), FINALLY(action)
#define PROGRAM(rules) (&(struct sock_fprog){sizeof rules / sizeof *rules, rules})
#define SAY(text) CHECK(write(1, text "\n", sizeof text) > 0)
