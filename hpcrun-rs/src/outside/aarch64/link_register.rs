//! Finds the caller of a thread that is blocked in a leaf function, such as glibc's `syscall`.
//!
//! Its return address is only in the link register, which the kernel does not tell. But the caller
//! has saved its own, and the call before that one names the caller. A candidate counts if it calls
//! the leaf, and its table says that it keeps its return address just where that was found.

use crate::outside::unwinder::Unwinder;
use libsampler::profile::ModuleRole;
use libsampler::unwind::arch::{LINK, SP, plain_address};
use libsampler::unwind::build::Source;
use libsampler::unwind::{Key, Memory, Place, Registers, Rule, Rules};
use std::ops::Range;

/// How far into the caller's frame its return address may be.
const SEARCHED_BYTES: u64 = 512;
const LONGEST_FUNCTION: u64 = 64 << 10;
/// The top six bits of `bl` and of `b`.
const CALL: u32 = 0b10_0101;
const JUMP: u32 = 0b00_0101;

impl<M: Memory> Unwinder<'_, M> {
    pub fn search_for_register(&self, key: Key, rule: &Rule, at: &Registers) -> Option<(u8, u64)> {
        let is_leaf = rule.return_address == Place::InRegister(LINK) && !key.is_call();
        let leaf = self.function(key.address()).filter(|_| is_leaf)?;
        Some((
            LINK,
            self.find_link(leaf.start, at.sp().wrapping_add_signed(rule.cfa.offset.into()))?,
        ))
    }

    fn find_link(&self, leaf: u64, caller_sp: u64) -> Option<u64> {
        (caller_sp..caller_sp + SEARCHED_BYTES).step_by(8).find_map(|slot| {
            let saved = plain_address(self.memory.word(slot)?);
            let call = saved.checked_sub(4).filter(|&call| self.space.is_code(call))?;
            let called = self.target(call, CALL)?;
            let body = self.function(called)?;
            // That function may have jumped to the caller.
            let jumps = body.clone().step_by(4).filter_map(|jump| self.target(jump, JUMP));
            let others: Vec<_> = jumps.filter(|target| !body.contains(target)).collect();
            let mut candidates = [called].into_iter().chain(others);
            candidates.find_map(|caller| self.call_of(leaf, caller, slot - caller_sp))
        })
    }

    /// The return address of the first call from `caller` to `leaf` at which `caller` has its own
    /// `height` bytes above the stack pointer.
    fn call_of(&self, leaf: u64, caller: u64, height: u64) -> Option<u64> {
        let body = self.function(caller)?;
        let mut calls = Vec::new();
        for call in body.step_by(4) {
            if let Some(target) = self.target(call, CALL)
                && (target == leaf || self.is_in_agent(target))
                && self
                    .find(Key::running(call), Source::Tables)
                    .is_ok_and(|it| saves_link_at(&it.rule, height))
            {
                calls.push((target != leaf, call + 4));
            }
        }
        calls.into_iter().min().map(|(_, after)| after)
    }

    /// The agent stands in for some of libc's functions, `syscall` among them, and jumps on.
    fn is_in_agent(&self, address: u64) -> bool {
        let place = self.place(address);
        place.is_some_and(|place| place.binary.module.role == ModuleRole::Agent)
    }

    /// The function around an address.
    fn function(&self, address: u64) -> Option<Range<u64>> {
        let place = self.place(address)?;
        let Range { start, end } = place.binary.function(place.address)?;
        let bias = address - place.address;
        (end - start <= LONGEST_FUNCTION).then(|| bias + start..bias + end)
    }

    /// Where the instruction leads if it is of that kind, behind any PLT entry.
    fn target(&self, address: u64, kind: u32) -> Option<u64> {
        let instruction = self.instruction(address).filter(|word| word >> 26 == kind)?;
        let target = address.wrapping_add_signed(((instruction << 6) as i32 >> 4).into());
        Some(self.behind_stub(target).unwrap_or(target))
    }

    /// A PLT entry starts with `adrp x16` and `ldr x17, [x16, #offset]`, after `bti c` or not.
    fn behind_stub(&self, stub: u64) -> Option<u64> {
        let first = stub + if self.instruction(stub)? == 0xd503_245f { 4 } else { 0 };
        let adrp = self.instruction(first).filter(|word| word & 0x9f00_001f == 0x9000_0010)?;
        let load = self.instruction(first + 4).filter(|word| word & 0xffc0_03ff == 0xf940_0211)?;
        let pages = i64::from((adrp << 8) as i32 >> 13) << 2 | i64::from(adrp >> 29 & 3);
        let page = (first & !0xfff).wrapping_add_signed(pages << 12);
        self.memory.word(page + 8 * u64::from(load >> 10 & 0xfff))
    }

    fn instruction(&self, address: u64) -> Option<u32> {
        self.memory.array(address).map(u32::from_le_bytes)
    }
}

fn saves_link_at(rule: &Rule, height: u64) -> bool {
    let Place::AtCfa(slot) = rule.return_address else { return false };
    rule.cfa.base == SP && i64::from(rule.cfa.offset) + i64::from(slot) == height as i64
}
