//! A thread's part in a sample of the messages and collectives at which it met other ranks.

use super::plain;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

pub const MOST_MEETINGS: usize = 768;

/// Flags of a meeting. No rank that needs it can leave before this one has come.
pub const GIVES: u8 = 1;
pub const NEEDS: u8 = 2;
/// Its time runs from the first of some polls, between which the thread may have worked.
pub const POLLED: u8 = 4;

/// Times are in [`crate::cycles`].
#[repr(C)]
pub struct MeetingLog {
    pub len: AtomicU32,
    /// An `f32`. The log has every meeting of a greater priority.
    pub threshold: AtomicU32,
    /// The length of all calls that were timed, whether they are here or not.
    pub timed: AtomicU64,
    pub slots: [MeetingSlot; MOST_MEETINGS],
}
plain!(MeetingLog);

#[repr(C)]
pub struct MeetingSlot([AtomicU64; 8]);

/// [`crate::profile::Meeting`] explains the fields. Places are the offsets of cells, or 0.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct LoggedMeeting {
    pub id: u64,
    pub entered: u64,
    pub left: u64,
    pub posted_before: f32,
    pub period: f32,
    /// Its chance of being kept is this over the threshold, if that is less than 1.
    pub weight: f32,
    pub priority: f32,
    pub stalled_before: f32,
    pub stalled_for: f32,
    pub site: u32,
    pub stall_site: u32,
    pub sample: u32,
    pub flags: u16,
    pub size_class: u16,
}

impl MeetingSlot {
    pub fn get(&self) -> LoggedMeeting {
        // SAFETY: it has no padding, and any bits are a value of each field.
        unsafe { core::mem::transmute(self.0.each_ref().map(|word| word.load(Relaxed))) }
    }

    pub fn set(&self, meeting: LoggedMeeting) {
        // SAFETY: as above.
        let words: [u64; 8] = unsafe { core::mem::transmute(meeting) };
        self.0.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
    }
}

impl MeetingLog {
    pub fn threshold(&self) -> f32 {
        f32::from_bits(self.threshold.load(Relaxed))
    }

    pub fn in_use(&self) -> &[MeetingSlot] {
        self.slots.get(..self.len.load(Relaxed) as usize).unwrap_or_default()
    }
}
