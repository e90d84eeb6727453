//! The way of an MPI test that has a pass while its thread has requests under way. The call must still be
//! watched, since it forgets the request that it completes.

/// Whether [`passed_test`] defines anything.
pub const CAN_WATCH_PASSED_TESTS: bool = true;

/// Defines a function to which a stub sends a call with a pass. It keeps the first 32 bytes of the
/// requests, lends statuses if the caller has none, and calls the target. Only if that fails or stores
/// no 0 in the argument `$done`, it calls `$after(hook, call, requests)`.
///
/// Arguments are given by their positions. With `$array` at 1, their count comes first. If that is
/// above `$most`, or the integer `$threads` is above 1, or the collector wants polls, the call loses its pass.
macro_rules! passed_test {
    ($name:ident, [$array:literal, $done:literal, $statuses:literal], $after:path,
     ($most:expr, $status_bytes:expr, $ignored_at:expr, $threads:path)) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "cmpl $1, {threads}(%rip)",
                "ja 4f",
                "movq sampler_thread_local@gottpoff(%rip), %rax",
                "movq %fs:{wants_polls}(%rax), %rax",
                "testq %rax, %rax",
                "jnz 2f",
                "jmpq *8(%r11)",
                "2:",
                "cmpl $0, (%rax)",
                "jne 4f",
                ".if {array}",
                "leal -1(%rdi), %eax",
                "cmpl ${most}, %eax",
                "jae 4f",
                "leal -1(%rsi), %eax",
                ".else",
                "leal -1(%rdi), %eax",
                ".endif",
                // The copy must stay within one page, and a null pointer fails this too.
                "andl $4095, %eax",
                "cmpl $4096 - 32, %eax",
                "jae 4f",
                "subq ${room} + 72, %rsp",
                ".cfi_adjust_cfa_offset {room} + 72",
                ".if {array}",
                "movups (%rsi), %xmm0",
                "movups 16(%rsi), %xmm1",
                "movups %xmm0, (%rsp)",
                "movups %xmm1, 16(%rsp)",
                ".else",
                "movups (%rdi), %xmm0",
                "movups %xmm0, (%rsp)",
                ".endif",
                "leaq 32(%rsp), %rax",
                ".set .Lnth, 0",
                ".irp register, rdi, rsi, rdx, rcx, r8",
                ".if .Lnth == {statuses}",
                "cmpq {ignored_at}(%r11), %\\register",
                "cmoveq %rax, %\\register",
                ".endif",
                ".if .Lnth <= {statuses}",
                "movq %\\register, {room} + 8 * .Lnth(%rsp)",
                ".endif",
                ".set .Lnth, .Lnth + 1",
                ".endr",
                "movq %r11, {room} + 56(%rsp)",
                "callq *8(%r11)",
                "testl %eax, %eax",
                "jnz 3f",
                "movq {room} + 8 * {done}(%rsp), %rcx",
                "cmpl $0, (%rcx)",
                "jne 3f",
                "addq ${room} + 72, %rsp",
                ".cfi_adjust_cfa_offset -{room} - 72",
                "retq",
                "3:",
                ".cfi_adjust_cfa_offset {room} + 72",
                "movq %rax, {room} + 48(%rsp)",
                "movq %rbp, {room} + 64(%rsp)",
                "movq {room} + 56(%rsp), %rdi",
                "leaq {room}(%rsp), %rsi",
                "movq %rsp, %rdx",
                "callq {after}",
                "movq {room} + 48(%rsp), %rax",
                "addq ${room} + 72, %rsp",
                ".cfi_adjust_cfa_offset -{room} - 72",
                "retq",
                "4:",
                // The stub has left the place of the pass in this register.
                "incl %fs:{passes} + 4(%r10)",
                "jmp sampler_observe_call",
                ".cfi_endproc",
                wants_polls = const core::mem::offset_of!($crate::agent::system::handler::local::Local, wants_polls),
                passes = const $crate::agent::system::machine::LOCAL_BYTES,
                room = const (32 + $most * $status_bytes).next_multiple_of(16),
                array = const $array,
                done = const $done,
                statuses = const $statuses,
                most = const $most,
                ignored_at = const $ignored_at,
                threads = sym $threads,
                after = sym $after,
                options(att_syntax),
            )
        }
    };
}
pub(crate) use passed_test;
