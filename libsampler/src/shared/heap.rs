//! A process's estimate of its heap. It is up to date at every moment, so it outlives a kill.

use super::plain;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// The mean bytes between two sampled allocations, unless the user names a number.
pub const USUAL_HEAP_PERIOD: u64 = 256 << 10;

const SLICES: usize = 16;
/// The first slices last 2 to this power of cycles.
const FIRST_SLICE_BITS: u32 = 16;

#[repr(C)]
pub struct HeapAccount {
    /// The newest [`HeapPath`].
    pub paths: AtomicU32,
    pub start_cycles: AtomicU64,
    /// The first mean of the bytes between two samples.
    pub period: AtomicU64,
    pub live: AtomicU64,
    pub peak: AtomicU64,
}

/// The blocks that were allocated on one call path. Any thread may free them.
#[repr(C)]
pub struct HeapPath {
    pub older: AtomicU32,
    /// The offsets of a thread's record, and of a cell in its tree. Both are 0 if the path is unknown.
    pub thread: AtomicU32,
    pub cell: AtomicU32,
    /// Those that stand for more than themselves.
    pub samples: AtomicU64,
    /// In [`super::CALL_PARTS`].
    pub allocations: AtomicU64,
    pub allocated: AtomicU64,
    pub live: AtomicU64,
    /// What `live` was when the process reached `known_peak`.
    live_at_peak: AtomicU64,
    known_peak: AtomicU64,
    /// When `live` last changed, in cycles since the start, and what it was as each slice until then ended.
    changed: AtomicU64,
    history: [AtomicU64; SLICES],
}
plain!(HeapPath, older);

/// The slices double in length whenever they run out. Returns their bits, and how many have ended.
fn slices_at(age: u64) -> (u32, usize) {
    let bits =
        (u64::BITS - age.leading_zeros()).saturating_sub(SLICES.ilog2()).max(FIRST_SLICE_BITS);
    (bits, (age >> bits) as usize)
}

impl HeapPath {
    /// What it held at the process's peak. A path that has not changed since then still holds that.
    pub fn at_peak(&self, peak: u64) -> u64 {
        if self.known_peak.load(Relaxed) == peak { &self.live_at_peak } else { &self.live }
            .load(Relaxed)
    }

    /// What it held at the end of each slice until `age`. The slices are equally long.
    pub fn history(&self, age: u64) -> impl Iterator<Item = u64> {
        let changed = self.changed.load(Relaxed);
        let ((old_bits, known), (bits, ended)) = (slices_at(changed), slices_at(age.max(changed)));
        (1..=ended).map(move |slices| {
            let old = self.history.get((slices << (bits - old_bits)) - 1..known);
            old.and_then(<[_]>::first).unwrap_or(&self.live).load(Relaxed)
        })
    }

    /// `bytes` is negative for a block that is freed.
    pub fn change(&self, account: &HeapAccount, bytes: i64, cycles: u64) {
        let age = cycles.saturating_sub(account.start_cycles.load(Relaxed));
        if slices_at(age) > slices_at(self.changed.load(Relaxed)) {
            // No slice depends on an earlier one, so this works in place.
            self.history
                .iter()
                .zip(self.history(age))
                .for_each(|(it, held)| it.store(held, Relaxed));
            self.changed.store(age, Relaxed);
        }
        let peak = account.peak.load(Relaxed);
        if self.known_peak.load(Relaxed) != peak {
            self.live_at_peak.store(self.live.load(Relaxed), Relaxed);
            self.known_peak.store(peak, Relaxed);
        }
        self.live.fetch_add(bytes as u64, Relaxed);
        let live = account.live.fetch_add(bytes as u64, Relaxed).wrapping_add(bytes as u64);
        if live > peak {
            account.peak.fetch_max(live, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::vec::Vec;

    #[test]
    fn the_peak_and_the_history_agree_with_a_full_log() {
        // SAFETY: they consist of integers.
        let (account, paths): (HeapAccount, [HeapPath; 3]) = unsafe { core::mem::zeroed() };
        let (mut log, mut held, mut now, mut dice) = (Vec::new(), [0; 3], 0, 1_u64);
        for step in 0..2000 {
            dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (path, size) = ((dice >> 60) as usize % 3, (dice >> 40) % 1000);
            let bytes =
                if dice >> 30 & 1 == 0 { size as i64 } else { -(size.min(held[path]) as i64) };
            now += 1 + (dice >> 20) % if step % 500 == 499 { 1 << 32 } else { 1 << 14 };
            paths[path].change(&account, bytes, now);
            held[path] = held[path].wrapping_add_signed(bytes);
            log.push((now, held));

            let fullest = log.iter().rev().max_by_key(|it| it.1.iter().sum::<u64>()).unwrap().1;
            assert_eq!(paths.each_ref().map(|it| it.at_peak(account.peak.load(Relaxed))), fullest);
            let (bits, ended) = slices_at(now);
            let before = |end| log.iter().rfind(|it| it.0 < end).map_or(0, |it| it.1[0]);
            assert!(paths[0].history(now).eq((1..=ended as u64).map(|it| before(it << bits))));
        }
    }
}
