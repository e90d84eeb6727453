//! One thread's events inside the kernel, whose samples the collector reads from rings.

use super::Target;
use super::code::Code;
use crate::events::{Plan, Sampler, probe};
use crate::outside::{Content, Ring};
use crate::snapshot::Tally;
use libsampler::event::{PerfEvent, Rate};
use libsampler::profile::Marker;
use std::sync::atomic::Ordering::Acquire;

const RING_BYTES: usize = 512 << 10;

/// Here, a metric's number is its place in the plan.
#[derive(Default)]
pub struct Events {
    pub tally: Tally,
    pub rings: Option<Vec<(u16, PerfEvent, Ring)>>,
}

impl Events {
    pub fn open(&mut self, tid: u32, plan: &Plan) -> std::io::Result<()> {
        let rings = self.rings.insert(Vec::new());
        for (metric, sampler) in (0..).zip(plan.samplers()) {
            if let Sampler::Collector(event) | Sampler::KernelTime(event) = sampler {
                let mut builder = probe::builder(event).observe_pid(tid as i32);
                builder.include_kernel().enabled(true);
                builder.exclude_user(matches!(sampler, Sampler::KernelTime(_)));
                match Ring::open(builder, RING_BYTES) {
                    Err(gone) if gone.raw_os_error() == Some(libc::ESRCH) => {}
                    ring => rings.push((metric, event, ring?)),
                }
            }
        }
        Ok(())
    }

    pub fn drain(&mut self, target: &mut Target, code: &mut Code, is_wanted: bool) {
        // Once the program has called `exit`, it only waits for us.
        let header = target.region.header();
        let end_ns = (header.state.load(Acquire) != 0).then(|| header.end_ns.load(Acquire));
        let counts = |time_ns| end_ns.is_none_or(|end_ns| time_ns <= end_ns);
        for (metric, event, ring) in self.rings.iter_mut().flatten() {
            let fixed = if let Rate::Period(period) = event.rate { period } else { 0 };
            for record in ring.drain().into_iter().filter(|record| counts(record.time_ns)) {
                match record.what {
                    Content::Sample(sample) if !is_wanted => {
                        let amount = sample.period.unwrap_or(fixed);
                        self.tally.weights.add_root(target.tree, Marker::Stopped, *metric, amount);
                    }
                    Content::Sample(sample) => {
                        let path =
                            code.path(target, |_, space, binaries| sample.path(space, binaries));
                        let context = code.enter(path, target);
                        self.tally.sample(context, &[*metric], sample.period.unwrap_or(fixed));
                    }
                    Content::Lost(count) if is_wanted => {
                        self.tally.lose(count);
                        self.tally.weights.add_root(
                            target.tree,
                            Marker::Unsampled,
                            *metric,
                            count * fixed,
                        );
                    }
                    _ => {}
                }
            }
        }
    }
}
