//! A thread's part in OpenMP: the region that it serves, and those that it has opened.
//!
//! While a region is open, the frames that opened it cannot change. So opening one saves a few
//! registers, and any thread in the region can unwind from them when a sample needs it.

use super::Status;
use crate::agent::record::handler::{MOST_THREADS, Thread};
use crate::agent::system::machine::Origin;
use crate::unwind::Stack;
use core::cell::Cell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};

/// The regions that one thread can have open at a time.
const MOST_OPEN: usize = 8;
const PLACES: u64 = (MOST_THREADS * MOST_OPEN) as u64;

/// By slot, for each thread that has had a part.
static MEMBERS: [AtomicPtr<Member>; MOST_THREADS] =
    [const { AtomicPtr::new(core::ptr::null_mut()) }; _];

/// One run of a region: a serial number, its creator's slot and its depth there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RegionId(pub u64);

impl RegionId {
    pub const NONE: Self = Self(0);

    /// Where it was opened, unless it has ended. The result is good for as long as the calling
    /// thread runs the region's function or one of its tasks, which keeps it from ending.
    pub fn origin(self) -> Option<(Origin, Stack)> {
        let place = (self.0 % PLACES) as usize;
        // SAFETY: a thread's state is never unmapped.
        let creator = unsafe { MEMBERS[place / MOST_OPEN].load(Acquire).as_ref() }?;
        let opening = &creator.open[place % MOST_OPEN];
        (self != Self::NONE && opening.id.load(Acquire) == self.0).then(|| opening.from.get())
    }
}

struct Opening {
    id: AtomicU64,
    /// Other threads read it only while `id` is the one that they were given.
    from: Cell<(Origin, Stack)>,
}

/// All-zero bytes are a thread that has had no part.
#[repr(C)]
pub struct Member {
    pub status: Cell<Option<&'static Status>>,
    /// It stays after the region's function returns, since tasks may run at the closing barrier.
    pub region: Cell<RegionId>,
    depth: Cell<usize>,
    serial: Cell<u64>,
    open: [Opening; MOST_OPEN],
}

impl Member {
    /// The status of the calling thread, which is entering a region.
    #[inline(always)]
    pub fn enrol(&'static self, thread: &Thread) -> &'static Status {
        self.status.get().unwrap_or_else(|| {
            let slot = thread.slot();
            thread.join_pool();
            MEMBERS[slot % MOST_THREADS].store(core::ptr::from_ref(self).cast_mut(), Release);
            let status = Status::enrol(slot % MOST_THREADS);
            self.status.set(Some(status));
            status
        })
    }

    /// Runs `region` with the ID of a new one, opened by the calling thread, which is in `slot`.
    /// `None` if it has too many open.
    #[inline(always)]
    pub fn open<T>(
        &self,
        slot: usize,
        from: (Origin, Stack),
        region: impl FnOnce(RegionId) -> T,
    ) -> Option<T> {
        let (outer, depth) = (self.region.get(), self.depth.get());
        let opening = self.open.get(depth)?;
        self.serial.update(|serial| serial + 1);
        let id = self.serial.get().wrapping_mul(PLACES) + (slot * MOST_OPEN + depth) as u64;
        opening.from.set(from);
        opening.id.store(id, Release);
        self.depth.set(depth + 1);
        let result = region(RegionId(id));
        opening.id.store(RegionId::NONE.0, Relaxed);
        self.depth.set(depth);
        self.region.set(outer);
        Some(result)
    }

    /// The thread is ending, or was left behind by a fork.
    pub fn clear(&self) {
        let Some(status) = self.status.take() else { return };
        status.withdraw();
        self.open.iter().for_each(|opening| opening.id.store(RegionId::NONE.0, Relaxed));
        self.depth.set(0);
        self.region.set(RegionId::NONE);
    }
}
