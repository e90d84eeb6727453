//! One thread's record, joined with what the kernel says of it.

use super::SnapshotContext;
use super::metrics::{CPU, Metrics};
use super::position::Tracker;
use super::timeline::Timeline;
use super::tree::Tree;
use super::watch::Watched;
use super::weights::{ClockAccount, Weights};
use crate::procfs::{self, Schedule, Task, Totals};
use libsampler::profile::{Partial, Sampling, Track, Usage};
use libsampler::shared::{self, RUNNING, Region, ThreadRecord};
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The life of a thread's image.
#[derive(Clone, Copy)]
pub struct ImageSpan {
    pub start_ns: u64,
    pub end_ns: u64,
    /// If not, what running threads recorded of their end comes from a failed `exec`.
    pub end_was_noted: bool,
}

/// What is remembered of a thread between snapshots.
#[derive(Default)]
pub struct ThreadState {
    index: u32,
    pub tree: Tree,
    pub timeline: Timeline,
    pub watched: Option<Box<Watched>>,
    pub tracker: Option<Box<Tracker>>,
    /// The kernel's last word, which is all there is once a thread has been killed.
    task: Task,
    task_is_fresh: bool,
    /// The scheduler's account when `task` was read.
    task_schedule: Option<Schedule>,
}

impl ThreadState {
    /// A record passes to a new thread, tree and all, if its thread ended without a sample.
    pub fn become_thread(&mut self, index: u32) {
        if std::mem::replace(&mut self.index, index) != index {
            (self.task, self.task_schedule, self.timeline, self.tracker) = Default::default();
        }
    }

    /// For an observation that no snapshot follows at once.
    pub fn let_age(&mut self) {
        self.task_is_fresh = false;
    }

    /// A thread that has not run has the same counts. Only a `thorough` reading finds a name or an
    /// affinity that another thread has given it meanwhile. Returns what it has read of the process.
    pub fn observe(&mut self, pid: u32, record: &ThreadRecord, thorough: bool) -> Option<Totals> {
        let tid = (record.state.load(Acquire) == RUNNING).then(|| record.tid.load(Relaxed))?;
        let schedule = Schedule::of(pid, tid);
        let is_due = thorough || schedule.is_none() || schedule != self.task_schedule;
        if is_due {
            (self.task, self.task_schedule) = (Task::of(pid, tid, schedule)?, schedule);
        }
        self.task_is_fresh = true;
        is_due.then_some(self.task.process)
    }

    /// All but the nodes and values, which the process may yet add to.
    pub fn snapshot(
        &mut self,
        region: Region,
        record: &ThreadRecord,
        span: ImageSpan,
        metrics: &mut Metrics,
        context: &mut SnapshotContext,
    ) -> (Track, Weights) {
        let mut weights = Weights::new(region, &mut self.tree, metrics);
        let at_end = usage(&record.usage_at_end);
        let has_ended =
            record.state.load(Acquire) != RUNNING || span.end_was_noted && at_end.cpu_ns != 0;
        let is_fresh = std::mem::take(&mut self.task_is_fresh);
        let latest = combine(at_end, self.task.usage, u64::max);
        let mut usage = combine(latest, self::usage(&record.usage_at_start), u64::saturating_sub);
        if !is_fresh && (!has_ended || at_end.cpu_ns == 0) {
            // It was killed or could not ask, and its samples are more recent than the kernel's last word.
            usage.cpu_ns = usage.cpu_ns.max(weights.total(CPU));
            usage.minor_faults =
                usage.minor_faults.max(weights.faults().saturating_sub(usage.major_faults));
        }
        let clock = self.watched.as_mut().map(|it| it.pacer.account(record)).unwrap_or_default();
        weights.square_clocks(clock, usage.cpu_ns);
        weights.scale_faults(&mut self.tree, usage.minor_faults.saturating_add(usage.major_faults));

        let (name, affinity) = match is_fresh || !has_ended {
            true => (self.task.name.clone(), self.task.affinity.clone()),
            false => (name(record), affinity(record)),
        };
        let since_start = |time_ns: u64| time_ns.min(span.end_ns).saturating_sub(span.start_ns);
        let start_ns = since_start(record.start_ns.load(Relaxed));
        let end_ns = since_start(if has_ended { record.end_ns.load(Relaxed) } else { span.end_ns });
        let off_cpu_ns = end_ns.saturating_sub(start_ns).saturating_sub(usage.cpu_ns);
        usage.descheduled_ns = match has_ended && usage.voluntary_switches == 0 {
            // A thread that never blocked had no other reason not to run.
            true => Some(off_cpu_ns),
            false => {
                let seen =
                    self.watched.iter().filter_map(|it| it.schedule).chain(self.task_schedule);
                let seen = seen.max_by_key(|schedule| schedule.awake_ns());
                seen.map(|seen| seen.descheduled_at(latest.cpu_ns).min(off_cpu_ns))
            }
        };
        let thread = Track {
            index: self.index,
            tid: record.tid.load(Relaxed),
            name,
            start_ns,
            end_ns,
            usage,
            numa_nodes: procfs::numa_nodes(&affinity),
            affinity,
            sampling: sampling(record, clock, context),
            timeline: self.timeline.moments(span.start_ns, span.end_ns),
            meetings: super::meetings::read(
                (region, record),
                &self.tree,
                &context.clocks,
                span.start_ns,
            ),
            ..Track::default()
        };
        (thread, weights)
    }
}

pub fn usage(shared: &shared::Usage) -> Usage {
    Usage {
        cpu_ns: shared.cpu_ns.load(Relaxed),
        kernel_ns: shared.kernel_ns.load(Relaxed),
        minor_faults: shared.minor_faults.load(Relaxed),
        major_faults: shared.major_faults.load(Relaxed),
        voluntary_switches: shared.voluntary_switches.load(Relaxed),
        involuntary_switches: shared.involuntary_switches.load(Relaxed),
        descheduled_ns: None,
    }
}

fn combine(left: Usage, right: Usage, how: fn(u64, u64) -> u64) -> Usage {
    Usage {
        cpu_ns: how(left.cpu_ns, right.cpu_ns),
        kernel_ns: how(left.kernel_ns, right.kernel_ns),
        minor_faults: how(left.minor_faults, right.minor_faults),
        major_faults: how(left.major_faults, right.major_faults),
        voluntary_switches: how(left.voluntary_switches, right.voluntary_switches),
        involuntary_switches: how(left.involuntary_switches, right.involuntary_switches),
        descheduled_ns: None,
    }
}

fn name(record: &ThreadRecord) -> String {
    let bytes = record.name.iter().flat_map(|word| word.load(Relaxed).to_ne_bytes());
    String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into_owned()
}

fn affinity(record: &ThreadRecord) -> Vec<(u32, u32)> {
    let bits = record
        .affinity
        .iter()
        .map(|word| word.load(Relaxed))
        .flat_map(|word| (0..u64::BITS).map(move |bit| word >> bit & 1));
    let cpus: Vec<u32> = (0..).zip(bits).filter(|(_, bit)| *bit == 1).map(|(cpu, _)| cpu).collect();
    cpus.chunk_by(|cpu, next| cpu + 1 == *next).map(|run| (run[0], run[run.len() - 1])).collect()
}

fn sampling(record: &ThreadRecord, clock: ClockAccount, context: &mut SnapshotContext) -> Sampling {
    let (counters, clocks) = (&record.sampling, &context.clocks);
    let [samples, timer_signals] =
        [&counters.samples, &record.timer.signals].map(|it| it.load(Relaxed));
    let clock_signals = record.pacing.clock_signals.load(Relaxed).into();
    let of_clocks = timer_signals.saturating_add(clock_signals);
    let of_events = record.event_signals.load(Relaxed);
    let clock = ClockAccount { periods: clock.periods.saturating_add(of_events), ..clock };
    let partial = Partial::ALL
        .iter()
        .zip(&counters.partial)
        .map(|(reason, count)| (reason.describe().into(), count.load(Relaxed)));
    Sampling {
        partial: partial.filter(|(_, count)| *count != 0).collect(),
        dropped: counters.dropped.load(Relaxed),
        samples,
        clock_signals,
        timer_signals,
        signals_ns: context.prices.of(of_clocks.saturating_add(of_events), clock),
        on_tick_ns: record.timer.alone_ns.load(Relaxed),
        handler_ns: clocks.cycles_to_ns(counters.handler_cycles.load(Relaxed)),
        worst_handler_ns: clocks.cycles_to_ns(counters.worst_handler_cycles.load(Relaxed)),
        rules_built: counters.rules_built.load(Relaxed),
        handler_faults: counters.handler_faults.load(Relaxed),
    }
}
