//! What is particular to x86-64 in unwinding a thread from outside.

mod frame_pointer;

/// The general registers in the order of perf's numbers, as DWARF's. The program counter is 16.
pub const PERF_REGISTERS: [u8; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15];
/// Between `rip` and `r8`, perf has the flags and the segments.
pub const PERF_MASK: u64 = 0x00ff_01ff;
