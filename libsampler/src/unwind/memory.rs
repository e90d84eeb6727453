//! The memory that an unwind reads: stacks, code and tables. No read can fault.

use core::cell::RefCell;

const SMALLEST_PAGE: u64 = 4096;

pub trait Memory {
    /// As many bytes at `address` as `spare` could hold, or fewer where readable memory ends.
    /// Memory that cannot lend its bytes copies them to `spare`.
    fn bytes<'a>(&'a self, address: u64, spare: &'a mut [u8]) -> &'a [u8];

    #[inline(always)]
    fn array<const LEN: usize>(&self, address: u64) -> Option<[u8; LEN]> {
        self.bytes(address, &mut [0; LEN]).first_chunk().copied()
    }

    #[inline(always)]
    fn word(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }
}

/// Bytes and the address at which the program sees them.
#[derive(Clone, Copy, Default)]
pub struct Mapped<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
}

impl Memory for Mapped<'_> {
    #[inline(always)]
    fn bytes<'a>(&'a self, address: u64, spare: &'a mut [u8]) -> &'a [u8] {
        let rest =
            self.bytes.get(address.wrapping_sub(self.address) as usize..).unwrap_or_default();
        rest.get(..spare.len()).unwrap_or(rest)
    }
}

/// Memory that may go away at any time, seen through a copy of `LEN` bytes around the last read.
/// The copy grows stale, so a window must not outlive a sample.
pub struct Window<F, const LEN: usize> {
    /// Fills the start of a buffer from an address, and says how far it got.
    copy: F,
    /// It costs nothing until the first read.
    held: RefCell<Option<CopiedBytes<LEN>>>,
    most_copies: u32,
}

struct CopiedBytes<const LEN: usize> {
    start: u64,
    len: usize,
    copies: u32,
    bytes: [u8; LEN],
}

impl<F: Fn(u64, &mut [u8]) -> usize, const LEN: usize> Window<F, LEN> {
    /// Readers mostly move up, but a loop jumps back and a frame's slots are read in any order.
    const BEHIND: u64 = LEN as u64 / 8;

    /// After `most_copies`, all that the window does not hold is unreadable.
    #[inline(always)]
    pub fn new(copy: F, most_copies: u32) -> Self {
        Self { copy, held: RefCell::new(None), most_copies }
    }
}

impl<F: Fn(u64, &mut [u8]) -> usize, const LEN: usize> Memory for Window<F, LEN> {
    #[inline(never)]
    fn bytes<'a>(&'a self, address: u64, spare: &'a mut [u8]) -> &'a [u8] {
        if spare.len() > LEN / 2 {
            let len = (self.copy)(address, spare);
            return &spare[..len];
        }
        let mut held = self.held.borrow_mut();
        let held =
            held.get_or_insert_with(|| CopiedBytes { start: 0, len: 0, copies: 0, bytes: [0; _] });
        let offset = address.wrapping_sub(held.start);
        // A short copy has found the end of readable memory, so another would get no further.
        let has_all = offset < held.len as u64
            && (offset as usize + spare.len() <= held.len || held.len < LEN);
        if !has_all && held.copies < self.most_copies {
            // The page before may be unreadable, and a copy ends at the first such byte.
            held.start = address - (address % SMALLEST_PAGE).min(Self::BEHIND);
            held.len = (self.copy)(held.start, &mut held.bytes);
            held.copies += 1;
        }
        let rest = held.bytes.get(address.wrapping_sub(held.start) as usize..held.len);
        let rest = rest.unwrap_or_default();
        let len = rest.len().min(spare.len());
        spare[..len].copy_from_slice(&rest[..len]);
        &spare[..len]
    }
}
