//! The Firefox Profiler's processed format, with a track for each thread.

use crate::model::*;
use anyhow::Result;
use fxprof_processed_profile as fx;
use rustc_hash::FxHashMap;
use std::io::Write;

/// Weights are whole numbers, and the only unit of time that they can have is the millisecond.
const NANOSECONDS_PER_WEIGHT: u64 = 1_000_000;

pub fn write(
    profile: &Profile,
    metric: MetricId,
    selection: Selection,
    out: &mut dyn Write,
) -> Result<()> {
    let start = std::time::Duration::from_nanos(profile.start_unix_ns);
    let start = fx::ReferenceTimestamp::from_duration_since_unix_epoch(start);
    let period = profile.metrics[MetricId::CPU].period.max(NANOSECONDS_PER_WEIGHT);
    let title = format!("hpcprof-rs: {}", profile.metrics[metric].name);
    let mut output = fx::Profile::new(&title, start, fx::SamplingInterval::from_nanos(period));
    output.set_symbolicated(true);
    let category = output.add_category("Code", fx::CategoryColor::LightBlue);
    let mut export = Export { profile, metric, output, category, remainder: 0 };
    for id in profile.selected_processes(selection) {
        let process = &profile.processes[id];
        let program = file_name(&process.executable);
        let name = process.rank.map_or(program.into(), |rank| format!("{program} rank {rank}"));
        let handle = export.output.add_process(&name, process.pid, at(process.start_ns));
        export.output.set_process_end_time(handle, at(process.end_ns()));
        for thread in profile.threads_in(id, selection) {
            export.add_track(handle, thread)?;
        }
    }
    Ok(serde_json::to_writer(out, &export.output)?)
}

fn at(nanoseconds: u64) -> fx::Timestamp {
    fx::Timestamp::from_nanos_since_reference(nanoseconds)
}

struct Export<'a> {
    profile: &'a Profile,
    metric: MetricId,
    output: fx::Profile,
    category: fx::CategoryHandle,
    /// What rounding took from one sample goes to the next, so that the total stays right.
    remainder: u64,
}

type Stacks = FxHashMap<ContextId, Option<fx::StackHandle>>;

impl Export<'_> {
    fn add_track(&mut self, process: fx::ProcessHandle, id: ThreadId) -> Result<()> {
        let thread = self.profile.thread(id);
        let track =
            self.output.add_thread(process, thread.tid, at(thread.start_ns), thread.number == 0);
        let name = format!("{} {} {}", thread.kind.describe(), thread.number, thread.name);
        self.output.set_thread_name(track, &name);
        self.output.set_thread_end_time(track, at(thread.end_ns));
        let (weight_type, divisor) = match self.profile.metrics[self.metric].unit {
            Unit::Nanoseconds => (fx::WeightType::TracingMs, NANOSECONDS_PER_WEIGHT),
            Unit::Bytes => (fx::WeightType::Bytes, 1),
            Unit::Count => (fx::WeightType::Samples, 1),
        };
        self.output.set_thread_samples_weight_type(track, weight_type);

        let mut stacks = Stacks::default();
        for (sample, amount) in self.samples(id)? {
            let stack = self.stack(track, sample.context, &mut stacks);
            let cpu =
                fx::CpuDelta::from_nanos(if self.metric == MetricId::CPU { amount } else { 0 });
            let amount = amount.saturating_add(self.remainder);
            self.remainder = amount % divisor;
            // A weight has 31 bits, so a large amount takes several samples.
            let mut left = amount / divisor;
            while left > 0 {
                let weight = i32::try_from(left).unwrap_or(i32::MAX);
                self.output.add_sample(track, at(sample.time_ns), stack, cpu, weight);
                left -= weight as u64;
            }
        }
        Ok(())
    }

    /// Shares each context's amount among its points, by weight. A context that has none gets one at
    /// the thread's start, since nothing says when it ran.
    fn samples(&self, thread: ThreadId) -> Result<Vec<(TraceSample, u64)>> {
        let mut times = FxHashMap::<ContextId, Vec<(u64, u64)>>::default();
        for Extent { times: span, weight_ns, context } in self.profile.extents(thread)? {
            times.entry(context).or_default().push((span.end, weight_ns));
        }
        let untraced = vec![(self.profile.thread(thread).start_ns, 1)];
        let mut samples = Vec::new();
        for (context, cost) in self.profile.thread_values(thread, self.metric)?.iter() {
            let times = times.get(&context).unwrap_or(&untraced);
            let (mut amount, mut weight) =
                (cost.amount, times.iter().map(|it| u128::from(it.1)).sum::<u128>());
            samples.extend(times.iter().map(|&(time_ns, own)| {
                let part = (u128::from(amount) * u128::from(own) / weight.max(1)) as u64;
                (amount, weight) = (amount - part, weight - u128::from(own));
                (TraceSample { time_ns, duration_ns: 0, weight_ns: 0, context }, part)
            }));
        }
        samples.sort_by_key(|(sample, _)| sample.time_ns);
        Ok(samples)
    }

    fn stack(
        &mut self,
        track: fx::ThreadHandle,
        context: ContextId,
        known: &mut Stacks,
    ) -> Option<fx::StackHandle> {
        let tree = &self.profile.tree;
        let new: Vec<_> = tree.ancestry(context).take_while(|id| !known.contains_key(id)).collect();
        for id in new.into_iter().rev() {
            let mut stack = tree[id].parent.and_then(|parent| known[&parent]);
            if tree[id].scope.is_frame() {
                let frame = fx::FrameInfo {
                    frame: fx::Frame::Label(self.output.intern_string(&self.profile.label(id))),
                    category_pair: self.category.into(),
                    flags: fx::FrameFlags::empty(),
                };
                let frame = self.output.intern_frame(track, frame);
                stack = Some(self.output.intern_stack(track, stack, frame));
            }
            known.insert(id, stack);
        }
        known[&context]
    }
}
