//! Turns a process's shared memory into a record of the profile format, trusting nothing in it.

mod balance;
mod children;
mod clocks;
#[cfg(test)]
mod corruption_tests;
mod devices;
mod files;
mod gasnet;
mod generated;
mod heap;
mod idle_blame;
mod image;
mod live;
mod meetings;
mod memory;
mod metrics;
mod modules;
mod paths;
mod position;
mod prices;
mod python;
mod qualified_names;
mod stopped;
mod symbols;
mod tally;
mod thread;
mod timeline;
mod trace;
mod tree;
mod watch;
mod weights;

pub use clocks::{monotonic_ns, own_cpu_ns, unavoidable_ns};
pub use image::Image;
pub use live::LiveRecord;
pub use memory::Memory;
pub use symbols::FunctionTables;
pub use tally::{Context, Tally};
pub use tree::Tree;
pub use watch::Probing;

use crate::events::Plan;
use crate::job::Placement;
use crate::procfs;
use libsampler::profile::{Ending, Job, Process, ProcessId, Run};
use libsampler::settings::{self, Settings};
use std::cell::OnceCell;

/// What the snapshots of all of a node's processes have in common.
pub struct SnapshotContext {
    pub host: String,
    pub job_key: String,
    pub plan: Plan,
    pub has_stopped_watching: bool,
    /// The most bytes of shared memory that have been read of one process.
    most_read: usize,
    /// Whether processes without an agent are sampled from outside, and whether some ranks are left
    /// out on purpose.
    samples_all: bool,
    skips_ranks: bool,
    binaries: crate::outside::Binaries,
    rates: watch::Rates,
    pub prices: prices::Prices,
    /// What all records say of the run. The processor's name is read when the first is made.
    run: Run,
    cpu_model: OnceCell<String>,
    /// The collector's CPU time that records account for.
    billed_ns: u64,
    clocks: clocks::Clocks,
    files: FunctionTables,
    gasnet: gasnet::Executables,
    numba: generated::Libraries,
    qualified_names: qualified_names::QualifiedNames,
    devices: devices::NodeDevices,
}

impl SnapshotContext {
    pub fn new(job_key: String, settings: Settings) -> anyhow::Result<Self> {
        let plan = Plan::from_settings(settings)?.on_this_node();
        let nanoseconds = |key| settings.number(key).unwrap_or_default().saturating_mul(1000);
        let text = |key| {
            String::from_utf8_lossy(&Vec::from_iter(settings.get(key).into_iter().flatten()))
                .into_owned()
        };
        Ok(Self {
            rates: watch::Rates {
                first_period_ns: nanoseconds(settings::PERIOD),
                first_timer_period_ns: nanoseconds(settings::TIMER),
                falls: plan.rate_falls(),
            },
            run: Run {
                command: words(&text(settings::COMMAND)),
                batch_job: text(settings::BATCH_JOB),
                ..Run::default()
            },
            prices: Default::default(),
            cpu_model: OnceCell::new(),
            billed_ns: 0,
            host: nix::unistd::gethostname()?.to_string_lossy().into_owned(),
            job_key,
            plan,
            has_stopped_watching: false,
            most_read: 0,
            samples_all: settings.get(settings::OUTSIDE).is_some(),
            skips_ranks: settings
                .get(settings::RANKS)
                .or(settings.get(settings::FRACTION))
                .is_some(),
            binaries: Default::default(),
            clocks: clocks::Clocks::start(),
            files: FunctionTables::default(),
            gasnet: gasnet::Executables::default(),
            numba: Default::default(),
            qualified_names: Default::default(),
            devices: Default::default(),
        })
    }

    /// What a process's record has to say of descendants that were not profiled.
    pub fn notes_on(&self, children: &children::Children, record: &Process) -> Vec<String> {
        let expects_all = record.ending != Ending::Running && !self.skips_ranks;
        // A report lists each different note, so the ranks' should be alike.
        let digits = if record.rank.is_some() { 1 } else { 2 };
        if self.samples_all { Vec::new() } else { children.notes(expects_all, digits) }
    }

    /// The collector's CPU time since the last call.
    fn bill_ns(&mut self) -> u64 {
        let used_ns = clocks::own_cpu_ns();
        used_ns.saturating_sub(std::mem::replace(&mut self.billed_ns, used_ns))
    }

    /// Who a process is. Each of its `arguments` ends with NUL.
    pub fn identify(
        &self,
        pid: u32,
        start_ns: u64,
        placement: Option<&Placement>,
        arguments: &str,
    ) -> Process {
        let start_unix_ns = self.clocks.unix_ns(start_ns);
        let key = placement.and_then(|found| found.key.as_ref());
        let least_size = placement.map_or(0, |it| it.ranks.unwrap_or(it.rank.saturating_add(1)));
        Process {
            id: ProcessId { host: self.host.clone(), pid, start_unix_ns, exec: 0 },
            job: Job {
                key: key.map_or_else(|| self.job_key.clone(), crate::names::digest),
                ranks: placement.and_then(|found| found.ranks),
                chosen_ranks: self.plan.chosen_ranks(least_size),
            },
            rank: placement.map(|found| found.rank),
            arguments: words(arguments),
            run: Run {
                cpu_model: self.cpu_model.get_or_init(procfs::cpu_model).clone(),
                ..self.run.clone()
            },
            ..Process::default()
        }
    }
}

/// Each ends with NUL.
fn words(text: &str) -> Vec<String> {
    text.split_terminator('\0').map(String::from).collect()
}
