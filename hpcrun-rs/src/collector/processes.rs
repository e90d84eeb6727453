//! The live processes of a node, and the records that they leave.

use super::exit_watch::ExitWatch;
use super::ranks::Ranks;
use super::warnings::Warnings;
use super::writer::Writer;
use crate::procfs::Stat;
use crate::snapshot::{Image, LiveRecord, Memory, Probing, SnapshotContext};
use anyhow::Result;
use libsampler::profile::{Ending, Record};
use std::collections::BTreeMap;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

/// More than the unprofiled processes that ever stand between two profiled ones.
const MOST_GENERATIONS: usize = 16;

pub struct Processes {
    live: BTreeMap<u32, LiveProcess>,
    context: SnapshotContext,
    ranks: Ranks,
    pub writer: Writer,
    warnings: Warnings,
}

struct LiveProcess {
    image: Image,
    exit_watch: ExitWatch,
    ancestor: Ancestor,
}

/// The nearest profiled process that the kernel will charge with a process's CPU time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ancestor {
    Live(u32),
    None,
    /// A process between them was gone before we could ask for its parent.
    Unknown,
}

impl Processes {
    pub fn new(context: SnapshotContext, writer: Writer, warnings: Warnings) -> Self {
        Self { live: BTreeMap::new(), context, ranks: Ranks::default(), writer, warnings }
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    /// The pids whose death makes a descriptor readable.
    pub fn watched(&self) -> impl Iterator<Item = (u32, BorrowedFd<'_>)> {
        self.live.iter().filter_map(|(pid, live)| Some((*pid, live.exit_watch.descriptor()?)))
    }

    pub fn are_all_watched(&self) -> bool {
        self.watched().count() == self.live.len()
    }

    pub fn dead(&self) -> Vec<u32> {
        self.pids(|live| live.exit_watch.is_over())
    }

    pub fn exiting(&self) -> Vec<u32> {
        self.pids(|live| live.image.memory().is_exiting())
    }

    fn pids(&self, is_wanted: impl Fn(&LiveProcess) -> bool) -> Vec<u32> {
        self.live.iter().filter(|(_, live)| is_wanted(live)).map(|(pid, _)| *pid).collect()
    }

    /// Takes in a new process image. Returns whether it is the first of a parallel job.
    pub fn receive(&mut self, pid: u32, memory: Result<OwnedFd>) -> bool {
        memory.and_then(|memory| self.register(pid, &memory)).unwrap_or_else(|error| {
            self.warn(format!("a process on {} was not profiled: {error:#}", self.context.host));
            false
        })
    }

    /// Tells the user now, and whoever reads the profile.
    fn warn(&self, warning: String) {
        if self.warnings.report(&warning) {
            self.writer.append(self.context.job_key.clone(), Record::Warning(warning), None);
        }
    }

    fn register(&mut self, pid: u32, memory: &OwnedFd) -> Result<bool> {
        anyhow::ensure!(
            pid != 0,
            "it is in another pid namespace; run hpcrun-rs inside the container"
        );
        let relative = |pid| self.live.get(&pid).map(|live| &live.image);
        let mut image = Image::new(pid, Memory::map(memory)?, &self.context, relative)?;
        let mut ancestor = None;
        if let Some(mut earlier) = self.live.remove(&pid) {
            if image.follow(&earlier.image) {
                ancestor = Some(earlier.ancestor);
                let record = self.last_record(&mut earlier.image, Ending::Replaced, Some(&image));
                image.inherit_children(&mut earlier.image);
                self.writer.append_process(record, Some(earlier.image.into_memory()));
            } else {
                self.finish(pid, earlier);
            }
        }
        let ancestor = ancestor.unwrap_or_else(|| self.ancestor(image.facts().parent_pid));
        let starts_job = self.ranks.join(&image);
        self.warnings.offer_stderr(pid);
        self.live.insert(pid, LiveProcess { image, exit_watch: ExitWatch::of(pid), ancestor });
        Ok(starts_job)
    }

    fn ancestor(&self, mut pid: u32) -> Ancestor {
        for _ in 0..MOST_GENERATIONS {
            if self.live.contains_key(&pid) {
                return Ancestor::Live(pid);
            } else if pid <= 1 || self.live.is_empty() {
                break;
            }
            let Some(stat) = Stat::of(pid) else { return Ancestor::Unknown };
            pid = stat.parent;
        }
        Ancestor::None
    }

    /// It checks first, since the pid may be a new process's by now.
    pub fn finish_if_ended(&mut self, pid: u32) {
        let has_ended =
            |live: &LiveProcess| live.image.memory().is_exiting() || live.exit_watch.is_over();
        if self.live.get(&pid).is_some_and(has_ended) {
            // Its children come first, so that their CPU time is not taken for missing.
            for child in self.pids(|live| live.ancestor == Ancestor::Live(pid)) {
                self.finish_if_ended(child);
            }
            self.live.remove(&pid).into_iter().for_each(|ended| self.finish(pid, ended));
        }
    }

    fn finish(&mut self, pid: u32, LiveProcess { mut image, ancestor, .. }: LiveProcess) {
        let ending = image.last_ending();
        image.observe_successor();
        let mut record = self.last_record(&mut image, ending, None);
        let (cpu_ns, mut children) = (image.facts().cpu_ns, image.take_children());
        children.end_process(cpu_ns, record.peak_memory_bytes);
        for live in self.live.values_mut() {
            if live.ancestor == Ancestor::Live(pid) {
                live.ancestor = Ancestor::None;
            } else if ancestor == Ancestor::Unknown {
                live.image.children().add_stray(children.total_ns());
            }
        }
        let heir = if let Ancestor::Live(pid) = ancestor { self.live.get_mut(&pid) } else { None };
        match heir.map(|live| &mut live.image) {
            Some(heir) if heir.facts().job.key == image.facts().job.key => {
                heir.children().absorb(children);
            }
            // Another job may be kept in another directory, so the notes stay here.
            heir => {
                heir.into_iter().for_each(|it| it.children().add_accounted(children.total_ns()));
                record.notes.extend(self.context.notes_on(&children, &record));
            }
        }
        self.writer.append_process(record, Some(image.into_memory()));
    }

    fn last_record(
        &mut self,
        image: &mut Image,
        ending: Ending,
        successor: Option<&Image>,
    ) -> Box<libsampler::profile::Process> {
        image.watch(Probing::Last, &mut self.context);
        write_trace(image, &self.context, &self.writer);
        self.writer.wait_for_room();
        let mut record = Box::new(image.snapshot(ending, &mut self.context));
        self.live.values_mut().for_each(|live| live.image.catch_up(&mut self.context));
        let others: Vec<_> = self.live.values().map(|live| &live.image).chain(successor).collect();
        if let Some(displaced) = self.ranks.judge(&mut record, image, &others) {
            self.writer.append_process(displaced, None);
        }
        record
    }

    fn each(&mut self, mut work: impl FnMut(&mut Image, &mut SnapshotContext)) {
        self.live.values_mut().for_each(|live| work(&mut live.image, &mut self.context));
    }

    pub fn drain_rings(&mut self) {
        self.each(|image, context| _ = image.watch(Probing::None, context));
    }

    pub fn write_traces(&mut self) {
        for live in self.live.values_mut() {
            write_trace(&mut live.image, &self.context, &self.writer);
        }
    }

    /// `is_hurried` says that the collector is short of time. Returns how long the next round can
    /// wait, if any thread needs one.
    pub fn watch(&mut self, is_hurried: bool) -> Option<Duration> {
        let probing = if is_hurried { Probing::Hurried } else { Probing::Usual };
        self.context.prices.keep_up();
        self.live.values_mut().filter_map(|it| it.image.watch(probing, &mut self.context)).min()
    }

    pub fn survey(&mut self) {
        self.each(Image::survey);
    }

    /// Has the live file written, with one record for each job.
    pub fn publish(&mut self) {
        self.writer.publish(|| {
            let images = Vec::from_iter(self.live.values().map(|it| &it.image));
            let running = images.iter().filter(|image| image.is_live());
            let threads = running.clone().map(|image| image.busy_threads()).sum();
            let mut owners = Vec::from_iter(running.map(|it| self.ranks.owner(it, &images)));
            // The first of a job names its program.
            owners.sort_by_key(|owner| (owner.rank.is_none(), owner.helper));
            let mut jobs = BTreeMap::new();
            for owner in owners {
                let Some(LiveProcess { image, .. }) = self.live.get_mut(&owner.pid) else {
                    continue;
                };
                let record = jobs.entry(image.facts().job.key.clone());
                let record = record.or_insert_with(|| LiveRecord::new(image.facts(), threads));
                image.add_to_live(record, owner, &mut self.context);
            }
            jobs.into_values().map(|record| record.finish(&self.context)).collect()
        });
    }

    /// Prepares for a time in which nothing but arrivals and ends will be handled.
    pub fn stop_watching(&mut self, reason: &str) {
        self.warn(format!("the collector on {} {reason}", self.context.host));
        self.context.has_stopped_watching = true;
        self.checkpoint();
    }

    /// Makes one record at a time, so that the node's trees are never all held twice.
    pub fn checkpoint(&mut self) {
        self.each(Image::catch_up);
        let mut displaced = Vec::new();
        let records = self.pids(|_| true).into_iter().filter_map(|pid| {
            self.writer.wait_for_room();
            let image = &mut self.live.get_mut(&pid)?.image;
            let mut record = image.snapshot(image.present_ending(), &mut self.context);
            record.notes.extend(self.context.notes_on(image.children(), &record));
            let images: Vec<_> = self.live.values().map(|live| &live.image).collect();
            displaced.extend(self.ranks.judge_running(
                &mut record,
                &self.live[&pid].image,
                &images,
            ));
            Some(record)
        });
        self.writer.checkpoint(records);
        displaced.into_iter().for_each(|record| self.writer.append_process(record, None));
    }
}

fn write_trace(image: &mut Image, context: &SnapshotContext, writer: &Writer) {
    for chunk in image.take_trace(context) {
        writer.append(image.facts().job.key.clone(), Record::Trace(chunk), None);
    }
}
