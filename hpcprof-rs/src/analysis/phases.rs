//! What a thread was in the middle of, also while it had no CPU.

use crate::model::{Profile, Stretch, ThreadId};
use anyhow::Result;

/// The turns that a scheduler gives are uneven. With this many usual gaps between two samples, the
/// thread has probably done something that no sample saw.
const LONGEST_GAP: u64 = 4;

/// A thread's stretches, without the gaps that its waiting for a CPU explains. On a crowded node a
/// thread is sampled only now and then, but it stays where it is while it waits.
pub fn phases(profile: &Profile, id: ThreadId) -> Result<Vec<Stretch>> {
    let (thread, stretches) = (profile.thread(id), profile.stretches(id)?);
    let waited_ns = thread.usage.descheduled_ns.unwrap_or(0);
    let usual_ns = waited_ns / thread.sampling.samples.max(1);
    Ok(bridged(stretches, thread.start_ns..thread.end_ns, usual_ns.saturating_mul(LONGEST_GAP)))
}

/// Divides each gap of up to `longest_ns` between its neighbours.
fn bridged(
    mut stretches: Vec<Stretch>,
    life: std::ops::Range<u64>,
    longest_ns: u64,
) -> Vec<Stretch> {
    let Some(&last) = stretches.last() else { return stretches };
    if life.end.saturating_sub(last.end_ns) <= longest_ns {
        stretches.push(Stretch { end_ns: life.end.max(last.end_ns), ..last });
    }
    let mut joined = Vec::<Stretch>::new();
    for (index, &stretch) in stretches.iter().enumerate() {
        let Stretch { end_ns, context } = stretch;
        let is_short =
            |start_ns: u64| context.is_none() && end_ns.saturating_sub(start_ns) <= longest_ns;
        match joined.last_mut() {
            None if index == 0 && is_short(life.start) => {
                joined.push(Stretch { end_ns: life.start.min(end_ns), context })
            }
            Some(before) if before.context == context => before.end_ns = end_ns,
            Some(before) if is_short(before.end_ns) => {
                before.end_ns = before.end_ns.midpoint(end_ns)
            }
            _ => joined.push(stretch),
        }
    }
    joined
}

#[test]
fn short_gaps_go_to_their_neighbours_and_long_ones_stay() {
    let row = |ends: &[(u64, Option<u32>)]| {
        let stretch = |&(end_ns, id): &(u64, Option<u32>)| Stretch {
            end_ns,
            context: id.map(crate::model::ContextId),
        };
        Vec::from_iter(ends.iter().map(stretch))
    };
    let (one, two) = (Some(1), Some(2));
    let seen = row(&[
        (30, None),
        (31, one),
        (50, None),
        (51, one),
        (71, None),
        (72, two),
        (200, None),
        (201, two),
    ]);
    let expected = row(&[(10, None), (61, one), (72, two), (200, None), (210, two)]);
    assert_eq!(bridged(seen.clone(), 10..210, 20), expected);
    assert_eq!(bridged(seen.clone(), 10..210, 0), seen);
}
