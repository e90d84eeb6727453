//! Follows perf's records of every process that a command starts, and builds their profiles.

use super::image::{CPU, Image, KERNEL};
use super::module_names::ModuleNames;
use crate::outside::{Binaries, Content, Record, Sample};
use crate::snapshot::Context;
use libsampler::profile::{Ending, Process};
use std::collections::HashMap;

pub struct Descendants<D> {
    /// Says who a process is, given its pid and its start.
    describe: D,
    period_ns: u64,
    binaries: Binaries,
    names: ModuleNames,
    images: HashMap<u32, Image>,
    finished: Vec<Process>,
}

impl<D: Fn(u32, u64) -> Process> Descendants<D> {
    pub fn new(describe: D, period_ns: u64) -> Self {
        let (binaries, names, images, finished) = Default::default();
        Self { describe, period_ns, binaries, names, images, finished }
    }

    /// Records must come in order of time.
    pub fn apply(&mut self, record: Record) -> Option<()> {
        let Record { pid, tid, time_ns, what } = record;
        match what {
            Content::Named { name, by_exec } => {
                if by_exec {
                    self.exec(pid, time_ns);
                }
                self.images.get_mut(&pid)?.thread(tid)?.name = name;
            }
            Content::Started { parent_pid, parent_tid } => {
                let name = self.images.get_mut(&parent_pid)?.thread(parent_tid)?.name.clone();
                if pid != parent_pid {
                    self.fork(parent_pid, pid, time_ns);
                }
                self.images.get_mut(&pid)?.start_thread(tid, time_ns).name = name;
            }
            Content::Mapped(mapping) => {
                let image = self.images.get_mut(&pid)?;
                // The kernel maps the executable first.
                if image.process.executable.is_empty() {
                    image.process.executable = mapping.path.clone();
                }
                image.has_agent |= mapping.is_agent();
                image.space.map(mapping);
            }
            Content::Sample(sample) => self.sample(pid, tid, &sample)?,
            Content::Ended => self.images.get_mut(&pid)?.end_thread(tid, time_ns),
            Content::Counted(cpu_ns) => {
                self.images.get_mut(&pid)?.thread(tid)?.counted_ns += cpu_ns
            }
            Content::Lost(count) => self.images.get_mut(&pid)?.thread(tid)?.tally.lose(count),
        }
        Some(())
    }

    fn sample(&mut self, pid: u32, tid: u32, sample: &Sample) -> Option<()> {
        let image = self.images.get_mut(&pid)?;
        image.thread(tid)?.sampled_ns += self.period_ns;
        if image.has_agent {
            return None;
        }
        let path = sample.path(&image.space, &mut self.binaries);
        self.names.learn(&path, &self.binaries, pid);
        let thread = image.thread(tid)?;
        let context = Context::of(&path, &mut thread.tree);
        let metrics: &[u16] = if sample.in_kernel { &[CPU, KERNEL] } else { &[CPU] };
        thread.tally.sample(context, metrics, self.period_ns);
        thread.kernel_ns += if sample.in_kernel { self.period_ns } else { 0 };
        Some(())
    }

    fn exec(&mut self, pid: u32, time_ns: u64) {
        let mut image = Image::new((self.describe)(pid, time_ns), time_ns);
        let mut earlier_ns = 0;
        if let Some(mut old) = self.images.remove(&pid) {
            image.process.id.exec = old.process.id.exec + 1;
            image.process.helper = old.process.helper && !old.has_agent;
            image.process.parent_pid = old.process.parent_pid;
            earlier_ns = old.thread(pid).map_or(0, |main| main.earlier_images_ns + main.sampled_ns);
            self.finish(old, Ending::Replaced, time_ns);
        }
        image.start_thread(pid, time_ns).earlier_images_ns = earlier_ns;
        self.images.insert(pid, image);
    }

    fn fork(&mut self, parent_pid: u32, pid: u32, time_ns: u64) {
        let parent = &self.images[&parent_pid];
        let mut process = Process { parent_pid, revision: 0, ..parent.process.clone() };
        process.helper = process.rank.is_some();
        process.id.start_unix_ns += time_ns - parent.start_ns;
        (process.id.pid, process.id.exec) = (pid, 0);
        let mut image = Image::new(process, time_ns);
        (image.space, image.has_agent) = (parent.space.clone(), parent.has_agent);
        self.images.insert(pid, image);
    }

    fn finish(&mut self, mut image: Image, ending: Ending, time_ns: u64) {
        if !image.has_agent {
            self.finished.push(image.snapshot(&self.binaries, &self.names, ending, time_ns));
        }
    }

    /// The processes that had ended by then.
    pub fn take_finished(&mut self, by_ns: u64) -> Vec<Process> {
        let has_ended = |_: &u32, image: &mut Image| image.end_ns().is_some_and(|end| end <= by_ns);
        for (_, image) in self.images.extract_if(has_ended).collect::<Vec<_>>() {
            let end_ns = image.end_ns().unwrap_or_default();
            self.finish(image, Ending::Exited, end_ns);
        }
        std::mem::take(&mut self.finished)
    }

    pub fn observe(&mut self) {
        self.images.values_mut().filter(|image| !image.has_agent).for_each(Image::observe);
    }

    pub fn running(&mut self, now_ns: u64) -> Vec<Process> {
        let ours = self.images.values_mut().filter(|image| !image.has_agent);
        ours.map(|image| image.snapshot(&self.binaries, &self.names, Ending::Running, now_ns))
            .collect()
    }
}
