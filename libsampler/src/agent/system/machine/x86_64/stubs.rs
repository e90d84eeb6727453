//! Entry points that show a call to an observer and then jump on, leaving no frame behind.

use crate::agent::system::machine::{LOCAL_BYTES, PASSES, Pass};
use core::arch::naked_asm;

pub const STUB_COUNT: usize = 1024;
pub const STUB_BYTES: usize = 16;
/// The size of the record that belongs to each stub.
pub const HOOK_BYTES: usize = 128;

/// Relocation types that store a symbol's address: for a PLT, for a GOT and in data.
pub const PLT_RELOCATION: u32 = 7;
pub const ADDRESS_RELOCATIONS: [u32; 3] = [PLT_RELOCATION, 6, 1];

pub const ARGUMENT_REGISTERS: usize = 6;
/// Whether a stub can call its target before its observer.
pub const CAN_CALL_FIRST: bool = true;

/// The stack as a stub leaves it. Floating-point arguments are not kept.
#[repr(C)]
pub struct Call {
    registers: [usize; ARGUMENT_REGISTERS],
    /// `rax`: a variadic call's vector count on the way in, and the result on the way out.
    result: usize,
    _padding: usize,
    pub frame_pointer: usize,
    return_address: usize,
}

impl Call {
    /// Where an argument is, in the call that a stub passed. Those on the stack are adjacent.
    #[inline(always)]
    pub fn argument_place(call: *mut Self, index: usize) -> *mut usize {
        let skipped = size_of::<Self>() / size_of::<usize>() - ARGUMENT_REGISTERS;
        let word = if index < ARGUMENT_REGISTERS { index } else { index + skipped };
        call.cast::<usize>().wrapping_add(word)
    }

    #[inline(always)]
    pub fn return_address(&self) -> usize {
        self.return_address
    }

    #[inline(always)]
    pub fn result(&self) -> usize {
        self.result
    }

    /// Gives the address to jump to so that the caller gets `result` at once.
    pub fn return_with(&mut self, result: usize) -> usize {
        self.result = result;
        just_return as *const () as usize
    }
}

#[unsafe(naked)]
extern "C" fn just_return() {
    naked_asm!(".cfi_startproc", "endbr64", "ret", ".cfi_endproc")
}

/// The first of `STUB_COUNT` stubs. Stub `n` calls the first word of hook `n` with that hook and a
/// [`Call`], and jumps to the address that it returns. If the third word is 1, a call that has a
/// [`Pass`] goes straight to the fourth. If it is an observer, a hurried thread calls the second and
/// then that.
#[unsafe(naked)]
pub extern "C" fn stubs() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Lhook, 0",
        ".rept {count}",
        "endbr64",
        "leaq {hooks}+.Lhook(%rip), %r11",
        // A `jmp` that the assembler cannot shorten, so that all stubs have one size.
        ".byte 0xe9",
        ".long 2f - . - 4",
        ".set .Lhook, .Lhook + {hook_bytes}",
        ".endr",
        "2:",
        "cmpq $1, 16(%r11)",
        "jb 3f",
        "je 4f",
        "movq sampler_thread_local@gottpoff(%rip), %r10",
        "cmpb $0, %fs:(%r10)",
        "je 3f",
        ".irp register, rbp, r11, rax, r9, r8, rcx, rdx, rsi, rdi",
        "pushq %\\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "callq *8(%r11)",
        "movq %rax, 48(%rsp)",
        "movq 56(%rsp), %rdi",
        "movq %rsp, %rsi",
        "callq *16(%rdi)",
        "jmp 5f",
        ".cfi_adjust_cfa_offset -72",
        ".globl sampler_observe_call",
        ".hidden sampler_observe_call",
        "sampler_observe_call:",
        "3:",
        ".irp register, rbp, rbp, rax, r9, r8, rcx, rdx, rsi, rdi",
        "pushq %\\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "movq %r11, %rdi",
        "movq %rsp, %rsi",
        "callq *(%r11)",
        "leaq {just_return}(%rip), %r11",
        "cmpq %rax, %r11",
        "jne 6f",
        "5:",
        "movq 48(%rsp), %rax",
        "addq $72, %rsp",
        ".cfi_adjust_cfa_offset -72",
        "retq",
        ".cfi_adjust_cfa_offset 72",
        "6:",
        "movq %rax, %r11",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
        "popq %\\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "addq $16, %rsp",
        ".cfi_adjust_cfa_offset -16",
        "jmpq *%r11",
        "4:",
        "movl (%rsp), %r10d",
        "andl ${place_mask}, %r10d",
        "addl %r10d, %r10d",
        "addq sampler_thread_local@gottpoff(%rip), %r10",
        "movl (%rsp), %eax",
        "cmpl %eax, %fs:{passes}(%r10)",
        "jne 3b",
        "movl %fs:{passes}+4(%r10), %eax",
        "subl $1, %eax",
        "jb 3b",
        "movl %eax, %fs:{passes}+4(%r10)",
        "jmpq *24(%r11)",
        ".cfi_endproc",
        place_mask = const (PASSES - 1) * Pass::CLOSEST_CALLS,
        passes = const LOCAL_BYTES,
        just_return = sym just_return,
        count = const STUB_COUNT,
        hook_bytes = const HOOK_BYTES,
        hooks = sym crate::agent::system::machine::HOOKS,
        options(att_syntax),
    )
}

/// The body of a naked observer that calls `$observer`, and keeps the first floating-point arguments.
macro_rules! observe_keeping_floats {
    ($observer:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "endbr64",
            "sub rsp, 40",
            ".cfi_adjust_cfa_offset 40",
            "movups [rsp], xmm0",
            "movups [rsp + 16], xmm1",
            "call {observer}",
            "movups xmm0, [rsp]",
            "movups xmm1, [rsp + 16]",
            "add rsp, 40",
            ".cfi_adjust_cfa_offset -40",
            "ret",
            ".cfi_endproc",
            observer = sym $observer,
        )
    };
}
pub(crate) use observe_keeping_floats;

/// Defines an observer for a system call's function of up to five arguments. If `$is_quick(call)`, it
/// makes the call and runs `$after(call, result)`. Otherwise `$other` observes.
///
/// The kernel leaves the processor unable to predict a `ret` to a frame from before the system call.
/// So this jumps straight to the program, past its own frame and the stub's.
macro_rules! quick_observer {
    ($name:ident: $data:ty, $is_quick:path, $after:path, $other:path) => {
        #[unsafe(naked)]
        pub extern "C" fn $name(_: &'static Hook<$data>, _: Call) -> usize {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                ".irp register, rdi, rsi, rax",
                "push \\register",
                ".cfi_adjust_cfa_offset 8",
                ".endr",
                "mov rdi, rsi",
                "call {is_quick}",
                "mov r10, [rsp + 16]",
                "mov r11, [rsp + 8]",
                "test al, al",
                "jnz 2f",
                "mov rdi, r10",
                "mov rsi, r11",
                "add rsp, 24",
                ".cfi_def_cfa_offset 8",
                "jmp {other}",
                "2:",
                ".cfi_def_cfa_offset 32",
                "mov rdi, [r11]",
                "mov rsi, [r11 + 8]",
                "mov rdx, [r11 + 16]",
                "mov rcx, [r11 + 24]",
                "mov r8, [r11 + 32]",
                "call [r10 + 8]",
                "mov [rsp], rax",
                "mov rdi, [rsp + 8]",
                "mov rsi, rax",
                "call {after}",
                "mov rax, [rsp]",
                "mov rdi, [rsp + 24 + {call_bytes}]",
                "add rsp, 32 + {call_bytes}",
                ".cfi_def_cfa_offset 0",
                ".cfi_register rip, rdi",
                "notrack jmp rdi",
                ".cfi_endproc",
                is_quick = sym $is_quick,
                after = sym $after,
                other = sym $other,
                call_bytes = const size_of::<$crate::agent::system::machine::stubs::Call>(),
            )
        }
    };
}
pub(crate) use quick_observer;

/// Defines a function of seven arguments that passes them to the thread's `light_target`. If that gives 0
/// to a thread that is still hurried, it only sets `owes_outcome`. Otherwise `$other` gets the result.
macro_rules! light_call {
    ($name:ident, $other:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "pushq 8(%rsp)",
                ".cfi_adjust_cfa_offset 8",
                "movq sampler_thread_local@gottpoff(%rip), %r10",
                "callq *%fs:8(%r10)",
                "movq sampler_thread_local@gottpoff(%rip), %r10",
                "testl %eax, %eax",
                "jnz 2f",
                "cmpb $0, %fs:(%r10)",
                "je 2f",
                "movb $1, %fs:1(%r10)",
                "popq %rcx",
                ".cfi_adjust_cfa_offset -8",
                "retq",
                "2:",
                ".cfi_adjust_cfa_offset 8",
                "movl %eax, %edi",
                "popq %rcx",
                ".cfi_adjust_cfa_offset -8",
                "jmp {other}",
                ".cfi_endproc",
                other = sym $other,
                options(att_syntax),
            )
        }
    };
}
pub(crate) use light_call;
