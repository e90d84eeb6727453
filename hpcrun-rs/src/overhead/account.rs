//! What the profiler measured of its own cost, summed over the profiled runs.

use anyhow::{Context, Result};
use libsampler::profile::{self, Frame, ModuleRole, Record, Role};
use std::path::Path;

/// Other metrics' samples are one of these too, or are not taken in the handler.
const SAMPLED_BY_SIGNAL: [Role; 2] = [Role::CpuTime, Role::Event];

#[derive(Default)]
pub struct Account {
    pub processes: u64,
    pub samples: u64,
    pub handler_ns: u64,
    pub worst_handler_ns: u64,
    pub signals_ns: u64,
    pub wrappers_ns: u64,
    pub collector_ns: u64,
    pub cpu_ns: u64,
    /// After each run, all the costs so far, and the CPU time.
    pub totals: Vec<[u64; 2]>,
}

impl Account {
    /// Adds the finished processes of a profile.
    pub fn add(&mut self, directory: &Path) -> Result<()> {
        // A run that measured nothing leaves no directory.
        for entry in directory.read_dir().into_iter().flatten() {
            let path = entry?.path();
            if path.extension().is_none_or(|ending| ending != profile::PROFILE_EXTENSION) {
                continue;
            }
            for (_, framed) in profile::records(&std::fs::read(&path)?) {
                let record = framed.and_then(profile::Framed::decode);
                if let Record::Process(process) = record.context("the profile is damaged")? {
                    self.add_process(&process);
                }
            }
        }
        let costs = self.signals_ns + self.handler_ns + self.wrappers_ns + self.collector_ns;
        self.totals.push([costs, self.whole_ns()]);
        Ok(())
    }

    /// The first three are parts of the program's CPU time, and only estimates can exceed it.
    pub fn whole_ns(&self) -> u64 {
        (self.signals_ns + self.handler_ns + self.wrappers_ns).max(self.cpu_ns) + self.collector_ns
    }

    fn add_process(&mut self, process: &profile::Process) {
        self.processes += 1;
        self.cpu_ns += process.cpu_ns;
        self.collector_ns += process.run.collector_ns;
        for thread in &process.tracks {
            let is_agents = |value: &&profile::Value| {
                let metric = process.metrics.get(usize::from(value.metric));
                metric.is_some_and(|it| SAMPLED_BY_SIGNAL.contains(&it.role))
            };
            let samples = thread.values.iter().filter(is_agents).map(|value| value.samples);
            self.samples += samples.sum::<u64>();
            let is_in_wrapper = |value: &&profile::Value| {
                let role = process.metrics.get(usize::from(value.metric)).map(|it| it.role);
                let module = match thread.nodes.get(value.node as usize).map(|it| &it.frame) {
                    Some(&Frame::Code { module, .. }) => process.modules.get(usize::from(module)),
                    _ => None,
                };
                (role, module.map(|it| it.role)) == (Some(Role::CpuTime), Some(ModuleRole::Agent))
            };
            self.wrappers_ns +=
                thread.values.iter().filter(is_in_wrapper).map(|it| it.amount).sum::<u64>();
            self.signals_ns += thread.sampling.signals_ns;
            self.handler_ns += thread.sampling.handler_ns;
            self.worst_handler_ns = self.worst_handler_ns.max(thread.sampling.worst_handler_ns);
        }
    }
}
