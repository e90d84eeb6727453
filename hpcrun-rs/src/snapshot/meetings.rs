//! Copies a thread's log of the messages and collectives at which it met other ranks.

use super::clocks::Clocks;
use super::tree::Tree;
use libsampler::profile::{Meeting, Meetings};
use libsampler::shared::{LoggedMeeting, MeetingLog, Region, ThreadRecord};
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The process began at `start_ns`.
pub fn read(
    (region, record): (Region, &ThreadRecord),
    tree: &Tree,
    clocks: &Clocks,
    start_ns: u64,
) -> Option<Meetings> {
    let log = region.get::<MeetingLog>(record.meetings.load(Acquire))?;
    let (threshold, rate) = (log.threshold().max(1.0), clocks.steady_rate());
    let length = |cycles: f64| (cycles * rate) as u64;
    let meeting = |it: LoggedMeeting| Meeting {
        id: it.id,
        entered_ns: clocks.steady_ns(it.entered).saturating_sub(start_ns),
        duration_ns: length(it.left.saturating_sub(it.entered) as f64),
        posted_before_ns: length(it.posted_before.into()),
        period_ns: length(it.period.into()),
        stalled_before_ns: length(it.stalled_before.into()),
        stalled_for_ns: length(it.stalled_for.into()),
        stall_site: tree.node_at(it.stall_site),
        site: tree.node_at(it.site),
        sample: tree.node_at(it.sample),
        chance: it.weight / threshold,
        margin: it.priority / threshold,
        flags: it.flags as u8,
        size_class: it.size_class as u8,
    };
    let mut kept = Vec::from_iter(log.in_use().iter().map(|slot| meeting(slot.get())));
    kept.sort_by_key(|it| (it.entered_ns, it.id));
    // A running thread may be moving them up.
    kept.dedup_by_key(|it| (it.entered_ns, it.id));
    Some(Meetings { clock: clocks.id, timed_ns: length(log.timed.load(Relaxed) as f64), kept })
}
