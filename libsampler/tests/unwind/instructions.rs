//! Rules from machine code, and the test for a return address.

use libsampler::frame::Partial;
use libsampler::unwind::arch::{FP, SP, return_shape};
use libsampler::unwind::build::{self, Source};
use libsampler::unwind::derive::derive_row;
use libsampler::unwind::{Key, Mapped, Place, Row, Rule, Shape};
use proptest::collection::vec;
use proptest::prelude::*;

const START: u64 = 0x1000;
const BUDGET: u32 = 1024;

/// An instruction, with the CFA's register and offset before it and the frame pointer's place.
type Line = (&'static [u8], u8, i32, Place);

#[cfg(target_arch = "x86_64")]
mod code {
    use super::*;
    use Place::{AtCfa, Same};

    pub const CALL: &[u8] = b"\xe8\0\x10\0\0";
    pub const RETURN: &[u8] = b"\xc3";
    pub const TO_ITSELF: &[u8] = b"\xeb\xfe";
    pub const SIGNAL_RETURN: &[u8] = b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    pub const FUNCTIONS: [&[Line]; 2] = [
        &[
            (b"\x55", SP, 8, Same),                            // push %rbp
            (b"\x48\x83\xec\x20", SP, 16, AtCfa(-16)),         // sub $32, %rsp
            (b"\x31\xed", SP, 48, AtCfa(-16)),                 // xor %ebp, %ebp
            (b"\xc4\xe2\x7d\x18\x47\x08", SP, 48, AtCfa(-16)), // again: vbroadcastss 8(%rdi), %ymm0
            (b"\x62\xf1\x7c\x48\x58\xc1", SP, 48, AtCfa(-16)), // vaddps %zmm1, %zmm0, %zmm0
            (b"\x75\xf2", SP, 48, AtCfa(-16)),                 // jne again
            (CALL, SP, 48, AtCfa(-16)),
            (b"\x48\x8d\x64\x24\x20", SP, 48, AtCfa(-16)), // lea 32(%rsp), %rsp
            (b"\x5d", SP, 16, AtCfa(-16)),                 // pop %rbp
            (b"\xff\x25\0\0\0\0", SP, 8, Same),            // jmp *(%rip)
        ],
        &[
            (b"\x55", SP, 8, Same),                    // push %rbp
            (b"\x48\x89\xe5", SP, 16, AtCfa(-16)),     // mov %rsp, %rbp
            (b"\x48\x29\xc4", FP, 16, AtCfa(-16)),     // sub %rax, %rsp
            (b"\x48\x83\xe4\xc0", FP, 16, AtCfa(-16)), // and $-64, %rsp
            (b"\xc9", FP, 16, AtCfa(-16)),             // leave
            (RETURN, SP, 8, Same),
        ],
    ];
}

#[cfg(target_arch = "aarch64")]
mod code {
    use super::*;
    use Place::{AtCfa, Same};

    pub const CALL: &[u8] = &0x9400_0400_u32.to_le_bytes();
    pub const RETURN: &[u8] = &0xd65f_03c0_u32.to_le_bytes();
    pub const TO_ITSELF: &[u8] = &0x1400_0000_u32.to_le_bytes();
    pub const SIGNAL_RETURN: &[u8] = &0xd400_0001_d280_1168_u64.to_le_bytes();
    pub const FUNCTIONS: [&[Line]; 1] = [&[
        (&0xa9be_7bfd_u32.to_le_bytes(), SP, 0, Same), // stp x29, x30, [sp, #-32]!
        (&0x9100_03fd_u32.to_le_bytes(), SP, 32, AtCfa(-32)), // mov x29, sp
        (&0xcb20_63ff_u32.to_le_bytes(), FP, 32, AtCfa(-32)), // sub sp, sp, x0
        (CALL, FP, 32, AtCfa(-32)),
        (&0x9100_03bf_u32.to_le_bytes(), FP, 32, AtCfa(-32)), // mov sp, x29
        (&0xa8c2_7bfd_u32.to_le_bytes(), SP, 32, AtCfa(-32)), // ldp x29, x30, [sp], #32
        (RETURN, SP, 0, Same),
    ]];
}

use code::*;

fn at_start(bytes: &[u8]) -> Mapped<'_> {
    Mapped { address: START, bytes }
}

#[test]
fn each_instruction_gets_its_rule_and_no_row_outlasts_it() {
    for lines in FUNCTIONS {
        let bytes = Vec::from_iter(lines.iter().flat_map(|line| line.0).copied());
        let (mut pc, mut rows) = (START, Vec::<Row>::new());
        for &(instruction, base, offset, saved) in lines {
            let row = derive_row(&at_start(&bytes), pc, false, BUDGET).unwrap();
            let Rule { cfa, saved: [fp, ..], .. } = row.rule;
            assert_eq!((cfa.base, cfa.offset, fp), (base, offset, saved), "at {pc:#x}");
            // Just after the frame pointer is set, a rule on either register is right.
            let has_two = base == FP && rows.last().is_some_and(|last| last.rule.cfa.base == SP);
            rows.push(row);
            for earlier in rows.iter().filter(|earlier| pc < earlier.end && !has_two) {
                assert_eq!(earlier.rule, row.rule, "at {pc:#x}");
            }
            pc += instruction.len() as u64;
        }
    }
}

#[test]
fn code_that_never_returns_has_no_rule() {
    assert_eq!(derive_row(&at_start(TO_ITSELF), START, false, BUDGET), None);
    // The return belongs to the next function, since this frame has no room for its call.
    assert_eq!(derive_row(&at_start(&[CALL, RETURN].concat()), START, false, BUDGET), None);
}

#[test]
fn only_a_call_makes_a_return_address() {
    let bytes = [CALL, RETURN, RETURN, RETURN, SIGNAL_RETURN].concat();
    let code = at_start(&bytes);
    let after = |returns: usize| START + (CALL.len() + returns * RETURN.len()) as u64;
    let shapes = [0, 2, 3].map(|returns| return_shape(&code, after(returns)));
    assert_eq!(shapes, [None, Some(Shape::WithoutCall), Some(Shape::Signal)]);

    let key = Key::returning_to(after(2));
    assert_eq!(build::in_generated_code(key, &code), Err(Partial::BadReturnAddress));
    let interval = build::in_module(key, 100, Source::Tables, Some(&code), || panic!("no table"));
    assert_eq!((interval.frame(key), interval.rule.shape), (101, Shape::WithoutCall));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn every_form_of_call_is_known_by_its_exact_length() {
    let calls: [&[u8]; 10] = [
        b"\xff\xd0",                 // call *%rax
        b"\x41\xff\xd4",             // call *%r12
        b"\xff\x10",                 // call *(%rax)
        b"\xff\x50\x18",             // call *24(%rax)
        b"\xff\x14\x24",             // call *(%rsp)
        b"\xff\x54\x24\x08",         // call *8(%rsp)
        b"\xff\x15\x01\x02\0\0",     // call *513(%rip)
        b"\xff\x90\x01\x02\0\0",     // call *513(%rax)
        b"\xff\x14\xc5\x01\x02\0\0", // call *513(,%rax,8)
        b"\xff\x94\x24\x01\x02\0\0", // call *513(%rsp)
    ];
    for (call, before) in calls.into_iter().flat_map(|it| [(it, 0), (it, 8)]) {
        let bytes = [&RETURN.repeat(before), call, &RETURN.repeat(16)].concat();
        let end = START + (before + call.len()) as u64;
        let shapes = [end - 1, end, end + 1].map(|it| return_shape(&at_start(&bytes), it));
        assert_eq!(shapes, [Some(Shape::WithoutCall), None, Some(Shape::WithoutCall)], "{call:x?}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_bytes_give_a_row_that_covers_the_address_or_none(
        mut bytes in vec(any::<u8>(), 0..64),
        address in prop_oneof![Just(START), Just((1 << 47) - 64)],
    ) {
        bytes.extend(RETURN.repeat(16));
        let code = Mapped { address, bytes: &bytes };
        for key in (address..address + 32).flat_map(|pc| [Key::running(pc), Key::returning_to(pc)]) {
            prop_assert!(build::in_module(key, 1 << 20, Source::Tables, Some(&code), || None).covers(key));
        }
    }
}
