//! The traces, thinned where they would make the page slow.

use super::{lanes::Labels, profile::PageTree, slices::Times};
use crate::analysis::phases::phases;
use crate::model::{Profile, Stretch, ThreadId};
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

const MOST_STRETCHES: usize = 3_000_000;
/// With more threads than this, only the main ones are drawn.
const MOST_TRACKS: usize = 16_384;
/// An idle thread is drawn only if it has had a spell of work.
const FEWEST_SAMPLES_IF_IDLE: u64 = 20;
const MEMORY_SLICES: u64 = 512;
const NANOSECONDS_PER_MICROSECOND: u64 = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    microseconds: u64,
    /// Above 0 if any track was thinned to one sample in so many microseconds.
    thinned_to: u64,
    main_threads_only: bool,
    /// The bytes of the largest process, in equal slices of the time.
    memory: Vec<u64>,
    tracks: Vec<Track>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
struct Track {
    label: String,
    thread: bool,
    /// In microseconds.
    lengths: Vec<u64>,
    /// The root stands for no sample.
    contexts: Vec<usize>,
}

/// `None` if no thread has a traced sample.
pub fn timeline(shown: &PageTree) -> Result<Option<Timeline>> {
    let profile = shown.analysis.profile;
    if !profile.has_traces() {
        return Ok(None);
    }
    let all = profile.selected_threads(shown.analysis.selection);
    let is_drawn = |&id: &ThreadId| {
        let thread = profile.thread(id);
        (!thread.is_idle || thread.sampling.samples >= FEWEST_SAMPLES_IF_IDLE)
            && profile.has_trace(id)
    };
    let mut threads: Vec<_> = all.filter(is_drawn).collect();
    let main_threads_only = threads.len() > MOST_TRACKS;
    threads.retain(|&id| !main_threads_only || profile.thread(id).number == 0);
    let labels = Labels::new(profile, threads.iter());
    let (start_ns, microseconds) = (profile.start_ns(), Times::new(profile).length);
    let most = (MOST_STRETCHES / threads.len().max(1)).max(1);
    let step = microseconds.div_ceil(most as u64);

    let track = |&id: &ThreadId| {
        let place = |Stretch { end_ns, context }| {
            (
                u64::saturating_sub(end_ns, start_ns) / NANOSECONDS_PER_MICROSECOND,
                context.map_or(0, |it| shown.position(it)),
            )
        };
        let stretches: Vec<_> = phases(profile, id)?.into_iter().map(place).collect();
        let mut track = Track::new(&stretches, 1);
        let thinned = track.lengths.len() > most;
        if thinned {
            track = Track::new(&stretches, step);
        }
        (track.label, track.thread) = (labels.of(id), profile.thread(id).is_on_cpu());
        Ok((track, thinned))
    };
    let tracks = threads.par_iter().map(track).collect::<Result<Vec<_>>>()?;
    let thinned_to = if tracks.iter().any(|&(_, thinned)| thinned) { step } else { 0 };
    let tracks = tracks.into_iter().map(|(track, _)| track);
    let tracks: Vec<_> = tracks.filter(|track| !track.lengths.is_empty()).collect();
    let memory = memory(profile);
    let timeline = Timeline { microseconds, thinned_to, main_threads_only, memory, tracks };
    Ok(Some(timeline).filter(|timeline| !timeline.tracks.is_empty()))
}

fn memory(profile: &Profile) -> Vec<u64> {
    let first_ns = profile.start_ns();
    let step_ns = (profile.wall_ns() - first_ns).div_ceil(MEMORY_SLICES).max(1);
    let slice =
        |time_ns: u64| (time_ns.saturating_sub(first_ns) / step_ns).min(MEMORY_SLICES - 1) as usize;
    let mut largest = vec![0; MEMORY_SLICES as usize];
    for process in profile.processes.iter() {
        let ends = process.sizes().skip(1).map(|(time_ns, _)| time_ns).chain([process.end_ns()]);
        for ((start_ns, bytes), end_ns) in process.sizes().zip(ends) {
            (slice(start_ns)..=slice(end_ns)).for_each(|it| largest[it] = bytes.max(largest[it]));
        }
    }
    largest
}

impl Track {
    /// Each step takes the context at its middle, which favours no function over another.
    fn new(stretches: &[(u64, usize)], step: u64) -> Self {
        let (mut track, mut now) = (Self::default(), 0);
        for &(end, context) in stretches {
            let length = ((end + step / 2) / step * step).saturating_sub(now);
            now += length;
            match track.lengths.last_mut() {
                _ if length == 0 => {}
                Some(last) if track.contexts.last() == Some(&context) => *last += length,
                _ => {
                    track.lengths.push(length);
                    track.contexts.push(context);
                }
            }
        }
        track
    }
}

#[test]
fn thinning_keeps_what_ran_at_the_middle_of_each_step() {
    let stretches = [(11, 1), (13, 2), (24, 1), (26, 3), (40, 4)];
    assert_eq!(Track::new(&stretches, 1).lengths, [11, 2, 11, 2, 14]);
    let thinned = Track::new(&stretches, 10);
    assert_eq!((thinned.lengths, thinned.contexts), (vec![20, 10, 10], vec![1, 3, 4]));
}
