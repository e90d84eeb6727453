//! Aligns the clocks of two nodes from their own meetings: nobody can leave one before those whom it
//! needs have come. Clocks drift, so only the meetings that are nearest in time are used.

use super::Visit;
use libsampler::profile::{GIVES, NEEDS};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// In each direction, before and after the time in question.
const NEAREST: usize = 8;
/// What a slow network needs for a message.
const MOST_NS_A_MESSAGE: i64 = 30_000;
const MOST_NS_A_BYTE: i64 = 1;

/// A visit, and its node's clock.
pub type Clocked<'a> = (u64, &'a Visit);

/// A rank on one node came, and then one on the other left.
#[derive(Clone, Copy)]
struct Anchor {
    /// By the lesser of the two clocks.
    time: i64,
    /// From the one event to the other, each by its own clock: the offset and the transfer.
    span: i64,
    /// Of the call that left, and the most that its transfer can have taken.
    duration: i64,
    most_transfer: i64,
}

/// For two clocks in order: the anchors from the first to the second, and back.
#[derive(Default)]
pub struct Offsets(FxHashMap<[u64; 2], [Vec<Anchor>; 2]>);

/// The clock to which the others of a meeting are related: its root's, or else the least.
pub fn reference(meeting: &[Clocked]) -> u64 {
    let sole = |flag: u8| {
        let mut such = meeting.iter().filter(|it| it.1.flags & flag != 0);
        such.next().filter(|_| such.next().is_none()).map(|it| it.0)
    };
    sole(GIVES).or(sole(NEEDS)).or(meeting.iter().map(|it| it.0).min()).unwrap_or(0)
}

impl Offsets {
    pub fn learn(&mut self, meeting: &[Clocked]) {
        let reference = reference(meeting);
        if meeting.iter().all(|it| it.0 == reference) {
            return;
        }
        // For each clock: who came last, and whose call was shortest.
        let mut nodes = BTreeMap::<u64, [Option<&Visit>; 2]>::new();
        for &(clock, visit) in meeting {
            let [giver, needer] = nodes.entry(clock).or_default();
            if visit.flags & GIVES != 0 && giver.is_none_or(|it| it.entered < visit.entered) {
                *giver = Some(visit);
            }
            if visit.flags & NEEDS != 0 && needer.is_none_or(|it| it.entered < visit.entered) {
                *needer = Some(visit);
            }
        }
        for &other in nodes.keys().filter(|&&clock| clock != reference) {
            for [from, to] in [[reference, other], [other, reference]] {
                let Some((giver, needer)) = nodes[&from][0].zip(nodes[&to][1]) else { continue };
                let bytes = 1_i64 << needer.size_class.max(giver.size_class).min(50);
                let anchors = self.0.entry([from.min(to), from.max(to)]).or_default();
                anchors[usize::from(from > to)].push(Anchor {
                    time: if from < to { giver.entered } else { needer.left },
                    span: needer.left - giver.entered,
                    duration: needer.left - needer.entered,
                    most_transfer: MOST_NS_A_MESSAGE + bytes * MOST_NS_A_BYTE,
                });
            }
        }
    }

    /// Call it once all meetings are learnt.
    pub fn sort(&mut self) {
        self.0.values_mut().flatten().for_each(|anchors| anchors.sort_by_key(|it| it.time));
    }

    /// What to add to a time of `clock` to get that of `reference`, during a meeting.
    pub fn between(&self, clock: u64, reference: u64, meeting: &[Clocked]) -> Option<i64> {
        if clock == reference {
            return Some(0);
        }
        let pair = [clock.min(reference), clock.max(reference)];
        let time = meeting.iter().find(|it| it.0 == pair[0])?.1.left;
        let near = self.0.get(&pair)?.each_ref().map(|anchors| {
            let middle = anchors.partition_point(|it| it.time < time);
            &anchors[middle.saturating_sub(NEAREST)..anchors.len().min(middle + NEAREST)]
        });
        let shortest = near.iter().copied().flatten().map(|it| it.duration).min()?;
        let tightest = near.map(|anchors| anchors.iter().min_by_key(|it| it.span));
        // A call that waited ended right after its message came. One that did not may have been late.
        let way =
            usize::from(tightest[1].map(|it| it.duration) > tightest[0].map(|it| it.duration));
        let anchor = tightest[way]?;
        let least = tightest[1 - way].map_or(i64::MIN, |back| -back.span);
        let ahead = (anchor.span - anchor.most_transfer.min(shortest)).max(least).min(anchor.span);
        // That is how far the clock of the anchor's end is ahead of the other.
        Some(if pair[way] == clock { ahead } else { -ahead })
    }
}
