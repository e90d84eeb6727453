//! Reads the overflows of a thread's perf events.
//!
//! The signal only says that some event overflowed. Which one, and what it stands for, is in the
//! event's ring: a page of the kernel's header, then a page of records.

use crate::agent::record::handler::Pace;
use crate::event::{MOST_EVENTS, PerfEvent, Rate};
use core::cell::Cell;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Offsets in `perf_event_mmap_page`.
const TIME_ENABLED: usize = 24;
const TIME_RUNNING: usize = 32;
const HEAD: usize = 1024;
const TAIL: usize = 1032;

const RECORD_LOST: u32 = 2;
const RECORD_SAMPLE: u32 = 9;
const WORD: u64 = 8;

/// A thread's events, in the order of their metrics. All-zero bytes are none.
pub struct Rings {
    rings: [Ring; MOST_EVENTS],
    /// Half of the timer's share, since frequent signals cost much by themselves.
    pub pace: Pace<20>,
}

pub struct Ring {
    /// Where it is mapped, or 0. The handler may use the other fields once this is set.
    start: AtomicU64,
    page_bytes: Cell<u64>,
    /// 0 if each record has its own.
    period: Cell<u64>,
    counts_faults: Cell<bool>,
}

/// What a ring held.
#[derive(Default)]
pub struct Overflows {
    pub count: u64,
    pub amount: u64,
    /// The part of `amount` for which the ring had no room.
    pub lost: u64,
    /// Of the memory that the last one touched.
    pub address: u64,
}

impl Rings {
    pub fn iter(&self) -> impl Iterator<Item = &Ring> {
        self.rings.iter()
    }
}

impl Ring {
    /// # Safety
    /// `start` must be a ring of two pages, which stays mapped until [`Self::detach`].
    pub unsafe fn attach(&self, start: usize, page_bytes: usize, event: PerfEvent) {
        self.page_bytes.set(page_bytes as u64);
        self.period.set(if let Rate::Period(period) = event.rate { period } else { 0 });
        self.counts_faults.set(event.counts_faults());
        self.start.store(start as u64, Release);
    }

    /// Where it was mapped.
    pub fn detach(&self) -> Option<usize> {
        Some(self.start.swap(0, Acquire) as usize).filter(|&start| start != 0)
    }

    pub fn counts_faults(&self) -> bool {
        self.counts_faults.get()
    }

    pub fn take(&self) -> Option<Overflows> {
        let (start, page) = (self.start.load(Acquire), self.page_bytes.get());
        if start == 0 {
            return None;
        }
        // SAFETY: `attach` was promised two pages, and every offset below is an aligned one in them.
        let word = |offset: usize| unsafe { AtomicU64::from_ptr((start as usize + offset) as _) };
        let data = |position: u64| word((page + (position & (page - WORD))) as usize).load(Relaxed);
        let (head, mut position) = (word(HEAD).load(Acquire), word(TAIL).load(Relaxed));
        let (mut found, mut missed) = (Overflows::default(), 0);
        for _ in 0..page / WORD {
            if position >= head {
                break;
            }
            let (header, first, second) =
                (data(position), data(position + WORD), data(position + 2 * WORD));
            match header as u32 {
                RECORD_LOST => missed = second,
                // A sample follows each loss, and its period stands for those of the lost ones.
                RECORD_SAMPLE => {
                    let each = if self.period.get() == 0 { second } else { self.period.get() };
                    let lost = missed.wrapping_mul(each);
                    found = Overflows {
                        count: found.count + missed + 1,
                        amount: found.amount.wrapping_add(lost).wrapping_add(each),
                        lost: found.lost.wrapping_add(lost),
                        address: first,
                    };
                    missed = 0;
                }
                _ => {}
            }
            position += header >> 48;
        }
        word(TAIL).store(head, Release);
        // With more events than counters, the kernel lets each count for only part of the time.
        let (enabled, running) =
            (word(TIME_ENABLED).load(Relaxed), word(TIME_RUNNING).load(Relaxed));
        if enabled > running && running > 0 {
            for amount in [&mut found.amount, &mut found.lost] {
                *amount = (*amount as f64 * enabled as f64 / running as f64) as u64;
            }
        }
        (found.count > 0).then_some(found)
    }
}
