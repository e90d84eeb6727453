//! What is particular to AArch64 in unwinding a thread from outside.

mod link_register;

/// The general registers in the order of perf's numbers, as DWARF's. The program counter is 32.
pub const PERF_REGISTERS: std::ops::RangeInclusive<u8> = 0..=32;
pub const PERF_MASK: u64 = (1 << 33) - 1;
