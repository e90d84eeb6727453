//! What the agent measured of its own cost, summed over the profiled runs.

use anyhow::{Context, Result};
use libsampler::profile::{self, Record, Role};
use std::path::Path;

/// Other metrics' samples are one of these too, or are not taken in the handler.
const SAMPLED_BY_SIGNAL: [Role; 2] = [Role::CpuTime, Role::Event];

#[derive(Default)]
pub struct Account {
    pub processes: u64,
    pub samples: u64,
    pub handler_ns: u64,
    pub worst_handler_ns: u64,
    pub cpu_ns: u64,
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
        Ok(())
    }

    fn add_process(&mut self, process: &profile::Process) {
        self.processes += 1;
        self.cpu_ns += process.cpu_ns;
        for thread in &process.tracks {
            let is_agents = |value: &&profile::Value| {
                let metric = process.metrics.get(usize::from(value.metric));
                metric.is_some_and(|it| SAMPLED_BY_SIGNAL.contains(&it.role))
            };
            let samples = thread.values.iter().filter(is_agents).map(|value| value.samples);
            self.samples += samples.sum::<u64>();
            self.handler_ns += thread.sampling.handler_ns;
            self.worst_handler_ns = self.worst_handler_ns.max(thread.sampling.worst_handler_ns);
        }
    }
}
