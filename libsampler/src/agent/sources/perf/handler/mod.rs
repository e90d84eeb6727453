//! Turns the overflows of a thread's perf events into samples.

pub mod memory_map;
pub mod rings;

use crate::agent::record::handler::{Metric, PerThread, Recorder, Site, Thread};
use crate::agent::sources::handler::{Links, Sampler, Signal, claim_overflow};
use crate::event::MOST_EVENTS;
use crate::frame::{Frame, Marker};
use crate::shared::{self, Label};
use libc::{siginfo_t, stack_t};
use rings::{Overflows, Ring, Rings};

pub struct Perf;

#[unsafe(link_section = ".bss.sample")]
// SAFETY: zeros are no rings, and other threads only detach them.
pub static RINGS: PerThread<Rings> = unsafe { PerThread::new() };
pub static METRICS: [Metric; MOST_EVENTS] = [const { Metric::new() }; _];

impl Links for Perf {}

impl Sampler for Perf {
    #[inline(always)]
    fn claim(info: &siginfo_t, stack: Option<&stack_t>) -> Option<Option<&'static Thread>> {
        claim_overflow(info, stack)
    }

    /// Also for the clocks' signals, since an overflow that finds that pending sends none of its own.
    #[inline(always)]
    fn on_signal<All: Sampler>(signal: Signal, recorder: &mut Recorder) {
        RINGS.of(signal.thread).inspect(|rings| sample::<All>(rings, signal, recorder));
    }

    #[inline(always)]
    fn after_signal(signal: Signal, recorder: &mut Recorder) {
        RINGS.of(signal.thread).inspect(|rings| discard(rings, recorder));
    }
}

/// Empties each ring in turn.
fn take(rings: &Rings) -> impl Iterator<Item = (&Metric, &Ring, Overflows)> {
    METRICS.iter().zip(rings.iter()).filter_map(|(metric, ring)| Some((metric, ring, ring.take()?)))
}

#[inline(never)]
fn sample<All: Links>(rings: &Rings, signal: Signal, recorder: &mut Recorder) {
    for (metric, ring, Overflows { count, amount, address, .. }) in take(rings) {
        shared::count(&recorder.record().event_signals, count);
        if count > 1 {
            // The signal was blocked behind our back, so these happened somewhere else.
            recorder.add(Site::root(Marker::Unsampled), metric, amount);
            continue;
        }
        recorder.sample::<All, _>(signal.context, &rings.pace, |recorder, site| {
            if ring.counts_faults() {
                let site = below_with_memory(recorder, site, address);
                return recorder.add(site, metric, amount).map(drop);
            }
            recorder.add(site, metric, amount).map(|counter| recorder.note_span(counter, 0))
        });
    }
}

/// The kind of memory becomes a leaf below the instruction that faulted.
fn below_with_memory(recorder: &mut Recorder, site: Site, address: u64) -> Site {
    let memory = match recorder.stack().contains(address) {
        true => Some(Frame::Marker(Marker::StackMemory)),
        false => Frame::unpack(memory_map::frame_at(address)),
    };
    let was_captured = ![Marker::Stopped, Marker::Unsampled]
        .map(Frame::Marker)
        .map(Frame::pack)
        .contains(&site.frame);
    memory
        .filter(|_| was_captured)
        .and_then(|leaf| recorder.below(site, Label::Frame(leaf)))
        .unwrap_or(site)
}

/// Forgets what the handler itself caused. It is not the program's, and at a short period, sampling
/// it would leave the program no time to run. But the kernel reports what a full ring lost only with
/// the next overflow, which may be one of these, and that is the program's.
#[inline(never)]
fn discard(rings: &Rings, recorder: &mut Recorder) {
    for (metric, _, Overflows { lost, .. }) in take(rings) {
        if lost > 0 {
            recorder.add(Site::root(Marker::Unsampled), metric, lost);
        }
    }
}
