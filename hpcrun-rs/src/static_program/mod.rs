//! Profiles a command that has a static executable in it, through perf events alone.
//!
//! The events are opened on hpcrun-rs itself, disabled. The command inherits them, its `exec`
//! enables them, and all its threads and children inherit them in turn. Inherited events need one
//! ring for each CPU, whose records are put back in order here.

mod descendants;
mod image;
mod module_names;

use crate::collector::{Jobs, Warnings, Writer};
use crate::events::Plan;
use crate::events::probe;
use crate::job::Placement;
use crate::outside::{Record, Ring};
use crate::snapshot::{SnapshotContext, monotonic_ns};
use anyhow::{Context, Result};
use descendants::Descendants;
use libsampler::event::{PerfEvent, Rate, SOFTWARE};
use libsampler::metric::{self, Descriptor};
use libsampler::profile::{Metric, Process};
use libsampler::settings::{self, Settings};
use nix::poll::{PollFd, PollFlags, poll};
use nix::unistd::{SysconfVar, sysconf};
use std::io::{PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::thread::JoinHandle;

const TASK_CLOCK: u64 = 1;
const ALL_RINGS_BYTES: usize = 8 << 20;
const LARGEST_RING: usize = 2 << 20;
/// Soon enough to read the variables of a short-lived process.
const DRAIN_PERIOD_MS: u16 = 20;
/// Another CPU may still be writing a record that is this much older than the present.
const SETTLING_NS: u64 = 2_000_000;
/// The kernel's counts are read this often, or after a rest this many times as long as that took.
const OBSERVATION_PERIOD_NS: u64 = 15_000_000;
const OBSERVATION_REST: u64 = 100;
const CHECKPOINT_PERIOD_NS: u64 = 4_000_000_000;
const CHECKPOINTS_PER_AGE: u64 = 25;

pub struct StaticProgram {
    rings: Vec<Ring>,
    period_ns: u64,
    sees_kernel: bool,
}

/// Closing the pipe tells the thread that the command has ended.
pub struct SamplingThread(PipeWriter, JoinHandle<Result<()>>, Warnings);

impl StaticProgram {
    /// Whatever the calling thread starts from now on is sampled.
    pub fn prepare(plan: &Plan) -> Result<Self> {
        let period_ns = plan.period_us() * 1000;
        let clock =
            PerfEvent { class: SOFTWARE, config: TASK_CLOCK, rate: Rate::Period(period_ns) };
        let sees_kernel = probe::probe(clock, true).is_ok();
        probe::probe(clock, sees_kernel)?;
        let cpus = sysconf(SysconfVar::_NPROCESSORS_CONF)?.unwrap_or(1) as usize;
        let mut rings = Vec::new();
        for cpu in 0..cpus {
            let mut event = probe::builder(clock).one_cpu(cpu);
            event
                .exclude_kernel(!sees_kernel)
                .inherit(true)
                .inherit_stat(true)
                .enable_on_exec(true);
            event.mmap(true).mmap2(true).comm(true).comm_exec(true).task(true);
            match Ring::open(event, (ALL_RINGS_BYTES / cpus).min(LARGEST_RING)) {
                Err(offline) if offline.raw_os_error() == Some(libc::ENODEV) => {}
                ring => rings.push(
                    ring.context("perf events need more than `ulimit -l` or `ulimit -n` allows")?,
                ),
            }
        }
        Ok(Self { rings, period_ns, sees_kernel })
    }

    /// What the user can expect, as the end of a sentence.
    pub fn what_to_expect(prepared: &Result<Self>) -> String {
        match prepared {
            Ok(Self { sees_kernel, .. }) => format!(
                "; only its {} time is sampled, from outside and on this node. For more, link it dynamically",
                if *sees_kernel { "CPU" } else { "user" }
            ),
            Err(why) => {
                format!(", and it runs unprofiled: {why:#}. To profile it, link it dynamically")
            }
        }
    }

    /// Writes profiles from a thread of its own, which takes no signals.
    pub fn follow(self, settings: &str) -> Result<SamplingThread> {
        let (ended, running) = std::io::pipe()?;
        let (settings, warnings) = (settings.to_owned(), Warnings::new(true));
        nix::sys::signal::SigSet::all().thread_block()?;
        let theirs = warnings.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            let settings = Settings(settings.as_bytes());
            let setting = |key| settings.get(key).into_iter().flatten().collect::<Vec<_>>();
            let shared =
                SnapshotContext::new(String::from_utf8(setting(settings::JOB))?, settings)?;
            let output = std::ffi::OsString::from_vec(setting(settings::OUTPUT));
            let jobs = Jobs::new(
                output.into(),
                shared.job_key.clone(),
                shared.host.clone(),
                theirs.clone(),
            );
            self.collect(&ended, &shared, &Writer::start(jobs, theirs));
            Ok(())
        })?;
        Ok(SamplingThread(running, thread, warnings))
    }

    fn collect(mut self, ended: &PipeReader, shared: &SnapshotContext, writer: &Writer) {
        let template = self.template();
        let describe = |pid, start_ns| describe(pid, start_ns, shared, template.clone());
        let mut descendants = Descendants::new(describe, self.period_ns);
        let is_chosen =
            |process: &Process| process.rank.is_none_or(|rank| shared.plan.includes(rank));
        let started_ns = monotonic_ns();
        let (mut pending, mut checkpoint_ns) =
            (Vec::<Record>::new(), started_ns + CHECKPOINT_PERIOD_NS / 2);
        let mut observation_ns = started_ns;
        loop {
            let is_last = self.wait(ended);
            let now_ns = monotonic_ns();
            let settled_ns = if is_last { u64::MAX } else { now_ns - SETTLING_NS };
            self.rings.iter_mut().for_each(|ring| pending.extend(ring.drain()));
            pending.sort_by_key(|record| record.time_ns);
            let settled = pending.partition_point(|record| record.time_ns <= settled_ns);
            pending.drain(..settled).for_each(|record| _ = descendants.apply(record));
            if now_ns >= observation_ns {
                let before_ns = monotonic_ns();
                descendants.observe();
                let cost_ns = monotonic_ns() - before_ns;
                observation_ns = now_ns + OBSERVATION_PERIOD_NS.max(cost_ns * OBSERVATION_REST);
            }

            // A thread's count follows the news of its end.
            let finished =
                descendants.take_finished(settled_ns - u64::from(DRAIN_PERIOD_MS) * 1_000_000);
            for process in finished.into_iter().filter(is_chosen) {
                writer.append_process(Box::new(process), None);
            }
            if is_last || now_ns >= checkpoint_ns && !writer.is_behind() {
                writer.checkpoint(descendants.running(now_ns).into_iter().filter(is_chosen));
                checkpoint_ns =
                    now_ns + CHECKPOINT_PERIOD_NS.max((now_ns - started_ns) / CHECKPOINTS_PER_AGE);
            }
            if is_last {
                return writer.flush();
            }
        }
    }

    /// Returns whether the command has ended.
    fn wait(&self, ended: &PipeReader) -> bool {
        let descriptors = [ended.as_fd()].into_iter().chain(self.rings.iter().map(AsFd::as_fd));
        let mut polled: Vec<_> = descriptors.map(|it| PollFd::new(it, PollFlags::POLLIN)).collect();
        let _ = poll(&mut polled, DRAIN_PERIOD_MS);
        polled[0].any() == Some(true)
    }

    fn template(&self) -> Process {
        let metric = |usual: Descriptor| Metric {
            source: "task-clock".into(),
            period: self.period_ns,
            caveat: (!self.sees_kernel)
                .then(|| "user time only; kernel time is under [not sampled]".into()),
            ..usual.into()
        };
        let sampled = [metric::CPU].into_iter().chain(self.sees_kernel.then_some(metric::KERNEL));
        let note = "A static executable was sampled from outside, which gives no MPI counts, \
                    OpenMP analysis, other events or traces, and only totals of page faults";
        Process {
            metrics: sampled.map(metric).collect(),
            notes: vec![note.into()],
            ..Process::default()
        }
    }
}

/// If the process is gone already, our own variables are the best guess at its rank.
fn describe(pid: u32, start_ns: u64, shared: &SnapshotContext, template: Process) -> Process {
    let read = |process: &str, file| {
        let bytes =
            std::fs::read(format!("/proc/{process}/{file}")).ok().filter(|it| !it.is_empty())?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let variables = read(&pid.to_string(), "environ").or_else(|| read("self", "environ"));
    let arguments = read(&pid.to_string(), "cmdline").unwrap_or_default();
    let parent_pid = crate::procfs::Stat::of(pid).map_or(std::process::id(), |stat| stat.parent);
    let placement = Placement::among(&variables.unwrap_or_default(), parent_pid);
    Process {
        parent_pid,
        metrics: template.metrics,
        notes: template.notes,
        ..shared.identify(pid, start_ns, placement.as_ref(), &arguments)
    }
}

impl SamplingThread {
    /// Waits until all is written. Returns the warnings, one a line.
    pub fn finish(self) -> String {
        let Self(running, thread, warnings) = self;
        drop(running);
        if let Ok(Err(error)) = thread.join() {
            warnings.report(&format!("cannot write the profile: {error:#}"));
        }
        warnings.hand_over()
    }
}
