//! Numbers the messages between two ranks, and the collectives of a group. All who take part arrive at
//! the same numbers, so they can choose the same few to keep without a word between them.

use super::has_several_threads;
use crate::agent::record::handler::table::{Table, mix};
use crate::shared::plain;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Messages with different tags may be received out of order, so they are mostly numbered apart.
const LANES: usize = 8;
/// Calls belong to one burst until the gaps between them add up to this part of the gap before it.
const BURST_DIVISOR: u64 = 16;

pub static LINKS: Table<Link, 64> = Table::new();

/// To one other rank, or to a group.
#[repr(C)]
pub struct Link {
    /// For what goes out and for what comes in. The other end has them the other way round.
    names: [AtomicU64; 2],
    counts: [AtomicU32; 2 * LANES],
    /// When each lane's last timed call ended.
    ends: [AtomicU64; 2 * LANES],
    /// When its last timed call ended, and the last before the present burst.
    last_end: AtomicU64,
    period_start: AtomicU64,
    gaps_left: AtomicU64,
}
plain!(Link);

/// One message or collective.
#[derive(Clone, Copy)]
pub struct Turn {
    link: &'static Link,
    lane: usize,
    number: u32,
}

/// The count of a lane's turns.
#[derive(Clone, Copy)]
pub struct Sequence(&'static AtomicU32);

impl Sequence {
    /// Passes over a turn, while only one thread calls MPI.
    #[inline(always)]
    pub fn skip(self) {
        self.0.store(self.0.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

impl Link {
    pub fn between(own: u32, peer: u32) -> Option<&'static Self> {
        let names = [[own, peer], [peer, own]].map(|ranks| mix(ranks.map(|it| u64::from(it) + 1)));
        Self::named([peer.into(), 0], names)
    }

    pub fn of_group(name: u64) -> Option<&'static Self> {
        Self::named([name, 1], [name; 2])
    }

    fn named(key: [u64; 2], names: [u64; 2]) -> Option<&'static Self> {
        let link = LINKS.find_or_add(key)?;
        link.names.iter().zip(names).for_each(|(place, name)| place.store(name, Relaxed));
        Some(link)
    }

    #[inline(always)]
    pub fn outgoing(&'static self, tag: i32) -> Turn {
        self.next(lane_of(tag))
    }

    #[inline(always)]
    pub fn incoming(&'static self, tag: i32) -> Turn {
        self.next(LANES + lane_of(tag))
    }

    #[inline(always)]
    fn next(&'static self, lane: usize) -> Turn {
        let count = &self.counts[lane % (2 * LANES)];
        let number = match has_several_threads() {
            true => count.fetch_add(1, Relaxed).wrapping_add(1),
            false => {
                let number = count.load(Relaxed).wrapping_add(1);
                count.store(number, Relaxed);
                number
            }
        };
        Turn { link: self, lane, number }
    }
}

/// Programs count tags up, or in hundreds or thousands.
#[inline(always)]
fn lane_of(tag: i32) -> usize {
    ((tag as u32).wrapping_mul(GOLDEN_RATIO) >> (u32::BITS - LANES.ilog2())) as usize
}

const GOLDEN_RATIO: u32 = 0x9e37_79b9;

impl Turn {
    pub fn sequence(self) -> Sequence {
        Sequence(&self.link.counts[self.lane % (2 * LANES)])
    }

    pub fn id(self) -> u64 {
        let name = self.link.names[self.lane / LANES % 2].load(Relaxed);
        mix([mix([name, (self.lane % LANES) as u64]), self.number.into()])
    }

    /// Between 0 and 1, and evenly spread along any stride. It depends on the number alone, so the
    /// messages of one step of a regular exchange are kept together.
    #[inline(always)]
    pub fn dice(self) -> f32 {
        (self.number.wrapping_mul(GOLDEN_RATIO) | 1) as f32 / u32::MAX as f32
    }

    /// Notes a timed call. Returns when its lane's last one ended, and when its link's last burst did.
    #[inline(always)]
    pub fn pass(self, entered: u64, left: u64) -> [u64; 2] {
        let Link { ends, last_end, period_start, gaps_left, .. } = self.link;
        let (end, last) = (&ends[self.lane % (2 * LANES)], last_end.load(Relaxed));
        let (lane_end, gap) = (end.load(Relaxed), entered.saturating_sub(last));
        let left_over = gaps_left.load(Relaxed).checked_sub(gap).unwrap_or_else(|| {
            period_start.store(last, Relaxed);
            if last == 0 { 0 } else { gap / BURST_DIVISOR }
        });
        gaps_left.store(left_over, Relaxed);
        end.store(left, Relaxed);
        last_end.store(left, Relaxed);
        [lane_end, period_start.load(Relaxed)]
    }
}
