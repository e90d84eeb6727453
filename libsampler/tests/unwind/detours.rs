//! Which first instructions may be moved, and the code that then stands in for them.

use libsampler::unwind::arch::detour::Prologue;

/// `push %rbp; mov %rsp, %rbp; sub $32, %rsp`
const USUAL: &[u8] = b"\x55\x48\x89\xe5\x48\x83\xec\x20";
/// `mov %rdi, %rax; mov %rsi, %rcx`
const WITHOUT_FRAME: &[u8] = b"\x48\x89\xf8\x48\x89\xf1";
const END_BRANCH: &[u8] = b"\xf3\x0f\x1e\xfa";

#[test]
fn the_detour_runs_whole_instructions_and_goes_on_after_them() {
    let function = [END_BRANCH, USUAL, b"\xc9\xc3"].concat();
    let prologue = Prologue::of(&function).unwrap();
    let (code, jump) = prologue.detour(0x2000, 0x1000, 0x77).unwrap();
    // From 0x1011 to 0x200c, and then `jmp *(%rip)` with its target.
    let rest = b"\xe9\xfb\x0f\0\0\xff\x25\0\0\0\0\x77\0";
    assert!(code.starts_with(&[END_BRANCH, USUAL, rest].concat()), "{code:x?}");
    // From 0x2009 to 0x1011.
    assert_eq!(jump, (0x2004, *b"\xe9\x08\xf0\xff\xff"));
    assert_eq!(prologue.detour(1 << 40, 0x1000, 0), None);
}

#[test]
fn nothing_is_moved_that_depends_on_its_place_or_may_be_jumped_to() {
    let refused: [&[&[u8]]; 8] = [
        &[b"\x55\xc3"],                    // too short
        &[b"\x48\x8b\x05\0\0\0\0", USUAL], // mov 0(%rip), %rax
        &[b"\x85\xff\x74\x08", USUAL],     // test %edi, %edi; je
        &[b"\x55\xe8\0\0\0\0", USUAL],     // call
        &[b"\xcc", USUAL],                 // a debugger's breakpoint
        &[USUAL, b"\x75\xfa"],             // jne to the third instruction
        &[USUAL, b"\x06"],                 // no instruction
        &[WITHOUT_FRAME, b"\xff\xe0"],     // jmp *%rax
    ];
    for parts in refused {
        assert!(Prologue::of(&parts.concat()).is_none(), "{parts:x?}");
    }
    assert!(Prologue::of(&[USUAL, b"\x75\xfe\xff\xe0"].concat()).is_some());
}
