//! One thread's row of the communication matrix. It has counters only for the ranks that it talks to.

use super::{STATE, Tally};
use crate::agent::record::{self, Counter, Metric, start_stop};
use crate::frame::Marker;
use crate::metric;
use crate::shared::{Label, plain};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// By [`Direction`]: messages and bytes.
static METRICS: [[Metric; 2]; 2] = [const { [Metric::new(), Metric::new()] }; 2];

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Sent,
    Fetched,
}

#[repr(C)]
pub struct Traffic {
    counters: [[AtomicU32; 2]; 2],
    rank: AtomicU32,
}
plain!(Traffic);

pub fn declare() {
    let descriptors = [
        metric::SENT_MESSAGES,
        metric::SENT_BYTES,
        metric::FETCHED_MESSAGES,
        metric::FETCHED_BYTES,
    ];
    METRICS.as_flattened().iter().zip(&descriptors).for_each(|(it, how)| record::declare(it, how));
}

impl Traffic {
    /// The calling thread's, with a rank of the whole job.
    #[inline(always)]
    pub fn with(rank: u32) -> Option<&'static Self> {
        STATE
            .current()?
            .traffic
            .find_or_add([rank.into(), 0])
            .inspect(|it| it.rank.store(rank, Relaxed))
    }

    pub fn rank(&self) -> u32 {
        self.rank.load(Relaxed)
    }

    /// Adds so many messages of one size. All but the first are an estimate.
    #[inline(always)]
    pub fn add(&self, direction: Direction, messages: u64, bytes: u64) {
        if messages > 0
            && !start_stop::is_stopped()
            && let Some(tally) =
                self.tally(direction, bytes).or_else(|| self.begin(direction, bytes))
        {
            tally.add(1);
            if messages > 1 {
                tally.add_estimate(messages - 1);
            }
        }
    }

    #[inline(always)]
    pub fn tally(&self, direction: Direction, bytes: u64) -> Option<Tally> {
        let [calls, total] = &self.counters[direction as usize];
        let counter = |offset: &AtomicU32| Counter::at(offset.load(Relaxed));
        Some(Tally { calls: counter(calls)?, total: counter(total)?, bytes })
    }

    #[cold]
    #[inline(never)]
    fn begin(&self, direction: Direction, bytes: u64) -> Option<Tally> {
        record::with_recorder(|recorder| {
            let peer = Label::NumberKey(self.rank.load(Relaxed).into());
            let site = recorder.below(record::Site::root(Marker::AnyCaller), peer)?;
            let pairs = self.counters[direction as usize].iter().zip(&METRICS[direction as usize]);
            for (offset, metric) in pairs {
                offset.store(recorder.counter(site, metric)?.offset(), Relaxed);
            }
            self.tally(direction, bytes)
        })
    }
}
