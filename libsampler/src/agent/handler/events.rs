//! Turns the overflows of a thread's perf events into samples.
//!
//! The signal only says that some event overflowed. Which one, and what it stands for, is in the
//! event's ring: a page of the kernel's header, then a page of records.

use super::{Sampler, Site, Trigger, memory_map};
use crate::agent::sys;
use crate::event::{MOST_EVENTS, PerfEvent, Rate};
use crate::frame::{Frame, Marker};
use crate::shared::Kind;
use core::cell::Cell;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use libc::ucontext_t;

/// Offsets in `perf_event_mmap_page`.
const TIME_ENABLED: usize = 24;
const TIME_RUNNING: usize = 32;
const HEAD: usize = 1024;
const TAIL: usize = 1032;

const RECORD_LOST: u32 = 2;
const RECORD_SAMPLE: u32 = 9;
const WORD: u64 = 8;

/// A thread's events, in the order of their kinds. All-zero bytes are none.
pub struct Rings([Ring; MOST_EVENTS]);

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
struct Overflows {
    count: u64,
    amount: u64,
    /// The part of `amount` for which the ring had no room.
    lost: u64,
    /// Of the memory that the last one touched.
    address: u64,
}

impl Rings {
    pub fn iter(&self) -> impl Iterator<Item = &Ring> {
        self.0.iter()
    }

    /// Empties each ring in turn.
    fn take(&self) -> impl Iterator<Item = (Kind, &Ring, Overflows)> {
        let rings = (Kind::FIRST_EVENT.0..).map(Kind).zip(self.iter());
        rings.filter_map(|(kind, ring)| Some((kind, ring, ring.take()?)))
    }

    #[inline(never)]
    pub fn sample(&self, sampler: &mut Sampler, context: &ucontext_t) {
        for (kind, ring, Overflows { count, amount, address, .. }) in self.take() {
            if count > 1 {
                // The signal was blocked behind our back, so these happened somewhere else.
                sampler.charge(Site::root(Marker::Unsampled), kind, amount);
            } else if ring.counts_faults.get() {
                sampler.sample(context, Trigger::Event, |sampler, site| {
                    sampler.charge_fault(site, kind, amount, address)
                });
            } else {
                sampler.sample(context, Trigger::Event, |sampler, site| {
                    sampler.charge_moment(site, kind, amount)
                });
            }
        }
    }

    /// Forgets what the handler itself caused. It is not the program's, and at a short period,
    /// sampling it would leave the program no time to run. But the kernel reports what a full ring
    /// lost only with the next overflow, which may be one of these, and that is the program's.
    #[inline(never)]
    pub fn discard(&self, sampler: &mut Sampler) {
        for (kind, _, Overflows { lost, .. }) in self.take() {
            if lost > 0 {
                sampler.charge(Site::root(Marker::Unsampled), kind, lost);
            }
        }
    }
}

impl Ring {
    /// # Safety
    /// `start` must be a ring of two pages, which stays mapped until [`Self::detach`].
    pub unsafe fn attach(&self, start: usize, event: PerfEvent) {
        self.page_bytes.set(sys::page_size() as u64);
        self.period.set(if let Rate::Period(period) = event.rate { period } else { 0 });
        self.counts_faults.set(event.counts_faults());
        self.start.store(start as u64, Release);
    }

    /// Where it was mapped.
    pub fn detach(&self) -> Option<usize> {
        Some(self.start.swap(0, Acquire) as usize).filter(|&start| start != 0)
    }

    fn take(&self) -> Option<Overflows> {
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

impl Sampler {
    /// The kind of memory becomes a leaf below the instruction that faulted.
    fn charge_fault(&mut self, site: Site, kind: Kind, amount: u64, address: u64) -> Option<()> {
        if site.frame == Frame::Marker(Marker::Stopped).pack() || !site.exact {
            return self.charge(site, kind, amount).map(drop);
        }
        let context =
            self.tree.find_or_add(site.context, Kind::CONTEXT, site.frame, self.record)?;
        let frame = match self.stack.contains(address) {
            true => Frame::Marker(Marker::StackMemory).pack(),
            false => memory_map::frame_at(address),
        };
        self.charge(Site { context, frame, exact: true }, kind, amount).map(drop)
    }
}
