//! One process image that is sampled from outside, from its `fork` or `exec` to its end.

use super::module_names::ModuleNames;
use crate::outside::{AddressSpace, Binaries};
use crate::procfs;
use crate::snapshot::{Tally, Tree};
use libsampler::profile::{Ending, Frame, Marker, ModuleRole, Process, Track, Usage};
use std::collections::{BTreeSet, HashMap};

/// The places of the metrics in the process's list.
pub const CPU: u16 = 0;
pub const KERNEL: u16 = 1;

pub struct Image {
    /// Who it is. Its threads and modules are filled in by [`Self::snapshot`].
    pub process: Process,
    pub space: AddressSpace,
    /// It has loaded the agent, which profiles it better.
    pub has_agent: bool,
    pub start_ns: u64,
    threads: Vec<Thread>,
    /// The latest thread with each id.
    by_tid: HashMap<u32, usize>,
    running: usize,
}

#[derive(Default)]
pub struct Thread {
    pub name: String,
    pub tree: Tree,
    pub tally: Tally,
    pub sampled_ns: u64,
    pub kernel_ns: u64,
    /// The kernel's own count, known once the thread has ended. It includes earlier images.
    pub counted_ns: u64,
    pub earlier_images_ns: u64,
    tid: u32,
    start_ns: u64,
    end_ns: Option<u64>,
    /// The kernel's last word.
    task: procfs::Task,
}

impl Image {
    pub fn new(process: Process, start_ns: u64) -> Self {
        let (space, threads, by_tid) = Default::default();
        Self { process, space, has_agent: false, start_ns, threads, by_tid, running: 0 }
    }

    pub fn start_thread(&mut self, tid: u32, time_ns: u64) -> &mut Thread {
        self.running += 1;
        self.by_tid.insert(tid, self.threads.len());
        self.threads.push(Thread { tid, start_ns: time_ns, ..Thread::default() });
        self.threads.last_mut().expect("just pushed")
    }

    pub fn thread(&mut self, tid: u32) -> Option<&mut Thread> {
        self.threads.get_mut(*self.by_tid.get(&tid)?)
    }

    pub fn end_thread(&mut self, tid: u32, time_ns: u64) {
        if self.thread(tid).is_some_and(|thread| thread.end_ns.replace(time_ns).is_none()) {
            self.running -= 1;
        }
    }

    /// When the last thread ended, if all have.
    pub fn end_ns(&self) -> Option<u64> {
        (self.running == 0).then(|| self.threads.iter().filter_map(|thread| thread.end_ns).max())?
    }

    pub fn snapshot(
        &mut self,
        binaries: &Binaries,
        names: &ModuleNames,
        ending: Ending,
        now_ns: u64,
    ) -> Process {
        self.process.revision += 1;
        let (pid, wall_ns) = (self.process.id.pid, now_ns.saturating_sub(self.start_ns));
        let mut process = Process { ending, wall_ns, ..self.process.clone() };
        for (index, thread) in (0..).zip(&mut self.threads) {
            let counted_ns = thread.counted_ns.saturating_sub(thread.earlier_images_ns);
            let cpu_ns = counted_ns.max(thread.sampled_ns);
            process.cpu_ns += cpu_ns;
            if thread.sampled_ns == 0 && thread.tid != pid {
                process.brief_threads += 1;
                process.brief_usage.cpu_ns += cpu_ns;
                continue;
            }
            let mut weights = thread.tally.weights.clone();
            weights.add_root(&mut thread.tree, Marker::Unsampled, CPU, cpu_ns - thread.sampled_ns);
            let kernel_ns = thread.kernel_ns.max(thread.task.usage.kernel_ns).min(cpu_ns);
            let mut profile = Track {
                index,
                tid: thread.tid,
                name: thread.name.clone(),
                start_ns: thread.start_ns.saturating_sub(self.start_ns),
                end_ns: thread.end_ns.unwrap_or(now_ns).saturating_sub(self.start_ns),
                usage: Usage { cpu_ns, kernel_ns, ..thread.task.usage },
                affinity: thread.task.affinity.clone(),
                numa_nodes: procfs::numa_nodes(&thread.task.affinity),
                nodes: thread.tree.nodes(),
                values: weights.into_values(),
                ..Default::default()
            };
            thread.tally.add_counts_to(&mut profile.sampling);
            process.tracks.push(profile);
        }
        list_modules(&mut process, binaries, names);
        process
    }

    /// Reads what the kernel tells only while the process lives.
    pub fn observe(&mut self) {
        let pid = self.process.id.pid;
        for thread in self.threads.iter_mut().filter(|thread| thread.end_ns.is_none()) {
            if let Some(task) =
                procfs::Task::of(pid, thread.tid, procfs::Schedule::of(pid, thread.tid))
            {
                thread.task = task;
            }
        }
        let peak = (self.running > 0).then(|| procfs::size_bytes(pid, "VmHWM"));
        self.process.peak_memory_bytes = peak.flatten().unwrap_or(self.process.peak_memory_bytes);
    }
}

/// Gives the process the modules that its frames use, and renumbers the frames.
fn list_modules(process: &mut Process, binaries: &Binaries, names: &ModuleNames) {
    let (mut numbers, mut used) = (HashMap::new(), Vec::new());
    for node in process.tracks.iter_mut().flat_map(|thread| &mut thread.nodes) {
        if let Frame::Code { module, address } = &mut node.frame {
            let number = *numbers.entry(*module).or_insert_with(|| {
                used.push((*module, BTreeSet::new()));
                used.len() - 1
            });
            used[number].1.insert(*address);
            *module = number as u16;
        }
    }
    for (binary, addresses) in used {
        let mut module = names.describe(binary, binaries, &addresses);
        if module.path == process.executable {
            module.role = ModuleRole::Executable;
        }
        process.modules.push(module);
    }
}
