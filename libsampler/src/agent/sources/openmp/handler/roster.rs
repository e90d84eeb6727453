//! What each OpenMP thread is doing. A thread writes only its own cache line, with plain stores, so
//! a barrier costs the same however many threads there are. A sample reads a few of them.

use crate::agent::record::handler::MOST_THREADS;
use crate::agent::system::handler::hash;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

/// The locks that one thread can be known to hold at a time.
const MOST_HELD: usize = 4;
/// The most working threads that share the blame for one idle thread at one moment.
const MOST_SHARING: u64 = 8;
const NO_POOL: u32 = 0;
const NO_LOCK: usize = 0;

#[repr(C, align(64))]
pub struct Status {
    /// The thread whose outermost regions this one serves: its slot plus one.
    pool: AtomicU32,
    slot: AtomicU32,
    idle: AtomicBool,
    wanted: AtomicUsize,
    held: [AtomicUsize; MOST_HELD],
    /// Its last sample found it in the program, though it had not been seen to stop waiting.
    strayed: AtomicBool,
}

static ROSTER: [Status; MOST_THREADS] = [const {
    Status {
        pool: AtomicU32::new(NO_POOL),
        slot: AtomicU32::new(0),
        idle: AtomicBool::new(false),
        wanted: AtomicUsize::new(NO_LOCK),
        held: [const { AtomicUsize::new(NO_LOCK) }; _],
        strayed: AtomicBool::new(false),
    }
}; _];
static LEN: AtomicUsize = AtomicUsize::new(0);

/// Some threads of one pool.
pub(super) struct Census {
    /// Including the one that counts.
    pub working: u64,
    pub idle: u64,
}

impl Status {
    /// The status of the thread in this slot, as a working one with a pool of its own.
    pub fn enrol(slot: usize) -> &'static Self {
        let status = &ROSTER[slot];
        status.held.iter().for_each(|lock| lock.store(NO_LOCK, Relaxed));
        status.stop_wanting();
        status.set_idle(false);
        status.slot.store(slot as u32, Relaxed);
        status.set_pool(slot as u32 + 1);
        LEN.fetch_max(slot + 1, Relaxed);
        status
    }

    pub fn withdraw(&self) {
        self.set_pool(NO_POOL);
    }

    pub fn pool(&self) -> u32 {
        self.pool.load(Relaxed)
    }

    pub fn set_pool(&self, pool: u32) {
        self.pool.store(pool, Relaxed);
    }

    pub(super) fn is_idle(&self) -> bool {
        self.idle.load(Relaxed)
    }

    /// Returns what it was.
    pub fn set_idle(&self, idle: bool) -> bool {
        let before = self.is_idle();
        self.idle.store(idle, Relaxed);
        self.set_strayed(false);
        before
    }

    pub(super) fn set_strayed(&self, strayed: bool) {
        self.strayed.store(strayed, Relaxed);
    }

    pub fn want(&self, lock: usize) {
        self.wanted.store(lock, Relaxed);
    }

    pub fn stop_wanting(&self) {
        self.want(NO_LOCK);
    }

    pub fn hold(&self, lock: usize) {
        self.replace_held(NO_LOCK, lock);
    }

    pub fn release(&self, lock: usize) {
        self.replace_held(lock, NO_LOCK);
    }

    fn replace_held(&self, old: usize, new: usize) {
        if let Some(place) = self.held.iter().find(|place| place.load(Relaxed) == old) {
            place.store(new, Relaxed);
        }
    }

    fn wanted(&self) -> Option<usize> {
        Some(self.wanted.load(Relaxed)).filter(|&lock| lock != NO_LOCK)
    }

    fn holds(&self, lock: usize) -> bool {
        self.held.iter().any(|place| place.load(Relaxed) == lock)
    }

    fn others(&self) -> impl Iterator<Item = &'static Self> {
        let enrolled = ROSTER.iter().take(LEN.load(Relaxed));
        enrolled.filter(move |&other| !core::ptr::eq(other, self) && other.pool() != NO_POOL)
    }

    /// Taking a lock that no other thread holds or wants is no wait.
    pub(super) fn is_locked_out(&self) -> bool {
        self.wanted().is_some_and(|lock| {
            self.others().any(|other| other.holds(lock) || other.wanted() == Some(lock))
        })
    }

    /// How many threads want a lock that this one holds.
    pub(super) fn keeps_locked_out(&self) -> u64 {
        if self.held.iter().all(|place| place.load(Relaxed) == NO_LOCK) {
            return 0;
        }
        self.others().filter_map(Self::wanted).filter(|&lock| self.holds(lock)).count() as u64
    }

    /// Counts around the roster, from this working thread, until it has passed enough
    /// that work too. Every idle thread is passed by the same number of working ones, so their
    /// ratios add up to the number that idle. `turn` varies the order, which spreads the blame.
    pub(super) fn census(&self, turn: u64) -> Census {
        let (slot, len) = (self.slot.load(Relaxed) as usize, LEN.load(Relaxed));
        let ring = len.max(2).next_power_of_two();
        let stride = hash(turn as usize, ring.ilog2()) | 1;
        let slots = (1..ring).map(|step| (slot + step * stride) & (ring - 1));
        let others = slots.filter(|&slot| slot < len).filter_map(|slot| ROSTER.get(slot));
        let mut census = Census { working: 1, idle: 0 };
        for other in others.filter(|other| other.pool() == self.pool() && other.wanted().is_none())
        {
            if other.is_idle() && !other.strayed.load(Relaxed) {
                census.idle += 1;
            } else if census.working == MOST_SHARING {
                break;
            } else {
                census.working += 1;
            }
        }
        census
    }
}
