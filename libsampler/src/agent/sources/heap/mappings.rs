//! Anonymous mappings. Any part of one may be unmapped, so each is kept in pieces that a range of
//! addresses can find: one for each zone that it touches.

use super::blocks::{Block, Blocks};
use super::sampling;
use super::wrappers::{ARGUMENTS, Shape};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, process};
use core::ops::Range;

const ZONE_BITS: u32 = 24;
/// No process has more addresses.
const ADDRESS_END: u64 = 1 << 52;
const FAILED: usize = usize::MAX;

/// By zone.
static PIECES: Blocks<4096> = Blocks::new();

pub fn start() {
    PIECES.clear();
}

fn pages(start: usize, len: usize) -> Range<u64> {
    let end = start.saturating_add(len).checked_next_multiple_of(system::page_size());
    start as u64..end.map_or(0, |end| end as u64).min(ADDRESS_END)
}

fn zones(range: &Range<u64>) -> Range<u64> {
    range.start >> ZONE_BITS..range.end.div_ceil(1 << ZONE_BITS)
}

fn add(piece: Block) {
    if piece.size != 0 && PIECES.add(piece.address >> ZONE_BITS, piece) {
        piece.acquire();
    }
}

fn follow(block: Block) {
    for zone in zones(&(block.address..block.end())) {
        add(block.within(zone << ZONE_BITS..(zone + 1) << ZONE_BITS));
    }
}

/// One that is not sampled is followed with no weight, since `mremap` does not say what it grows.
fn follow_new(address: u64, size: u64, call: &Call) {
    let sampled = (!sampling::skips(size)).then(|| sampling::sample(address, size, call));
    if process::owns_state() {
        follow(sampled.flatten().unwrap_or(Block { address, size, weight: 0, path: 0 }));
    }
}

/// Returns one of the pieces that it has cut into.
fn forget(range: Range<u64>) -> Option<Block> {
    let overlaps =
        |it: &Block| it.address < range.end && range.start < it.end() && process::owns_state();
    let mut found = None;
    for zone in zones(&range).filter(|&zone| PIECES.may_hold(zone)) {
        while let Some(piece) = PIECES.take(zone, overlaps) {
            piece.release();
            add(piece.within(0..range.start));
            add(piece.within(range.end..u64::MAX));
            found = Some(piece);
        }
    }
    found
}

pub extern "C" fn map(hook: &'static Hook<Shape>, call: Call) -> usize {
    // SAFETY: it takes no more.
    let start = unsafe { call.make(hook.target, ARGUMENTS) };
    let (access, flags) = (call.argument(2) as i32, call.argument(3) as i32);
    // The others only reserve addresses.
    let is_memory = access & libc::PROT_WRITE != 0
        && flags & (libc::MAP_ANONYMOUS | libc::MAP_NORESERVE) == libc::MAP_ANONYMOUS;
    if start != FAILED {
        guarded(|| {
            let range = pages(start, call.argument(1));
            let size = range.end.saturating_sub(range.start);
            forget(range);
            if is_memory {
                follow_new(start as u64, size, &call);
            }
        });
    }
    call.return_with(start)
}

/// It forgets first, since another thread may have the addresses the moment they are free.
pub extern "C" fn unmap(hook: &'static Hook<Shape>, call: Call) -> usize {
    guarded(|| forget(pages(call.argument(0), call.argument(1))));
    hook.target
}

/// A mapping that stands only for itself stays on its path. Any other is sampled anew.
pub extern "C" fn remap(hook: &'static Hook<Shape>, call: Call) -> usize {
    let old = guarded(|| forget(pages(call.argument(0), call.argument(1)))).flatten();
    // SAFETY: it takes no more.
    let start = unsafe { call.make(hook.target, ARGUMENTS) };
    guarded(|| {
        let range = match start {
            FAILED => pages(call.argument(0), call.argument(1)),
            _ => pages(start, call.argument(2)),
        };
        forget(range.clone());
        let (old, size) = (old?, range.end.saturating_sub(range.start));
        if old.weight != old.size && start != FAILED {
            follow_new(range.start, size, &call);
            return None;
        }
        let weight = old.weight_of(size);
        let growth = weight.saturating_sub(old.weight_of(call.argument(1) as u64));
        super::paths::add_allocated(old.path, growth, 0, false);
        follow(Block { address: range.start, size, weight, ..old });
        Some(())
    });
    call.return_with(start)
}
