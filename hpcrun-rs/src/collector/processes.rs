//! The live processes of a node, and the records that they leave.

use super::exit_watch::ExitWatch;
use super::ranks::Ranks;
use super::warnings::Warnings;
use super::writer::Writer;
use crate::snapshot::{Image, Memory, SnapshotContext};
use anyhow::Result;
use libsampler::format::{Ending, Record};
use std::collections::BTreeMap;
use std::os::fd::{BorrowedFd, OwnedFd};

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
        self.live.iter().filter_map(|(pid, member)| Some((*pid, member.exit_watch.descriptor()?)))
    }

    pub fn are_all_watched(&self) -> bool {
        self.watched().count() == self.live.len()
    }

    pub fn dead(&self) -> Vec<u32> {
        let dead = self.live.iter().filter(|(_, member)| member.exit_watch.is_over());
        dead.map(|(pid, _)| *pid).collect()
    }

    /// Takes in a new process image. Returns whether it is the first of a parallel job.
    pub fn receive(&mut self, pid: u32, memory: &OwnedFd) -> bool {
        self.welcome(pid, memory).unwrap_or_else(|error| {
            let warning = format!("a process on {} was not profiled: {error:#}", self.context.host);
            if self.warnings.report(&warning) {
                self.writer.append(self.context.job_key.clone(), Record::Warning(warning), None);
            }
            false
        })
    }

    fn welcome(&mut self, pid: u32, memory: &OwnedFd) -> Result<bool> {
        anyhow::ensure!(
            pid != 0,
            "it is in another pid namespace; run hpcrun-rs inside the container"
        );
        let relative = |pid| self.live.get(&pid).map(|member| &member.image);
        let mut image = Image::new(pid, Memory::map(memory)?, &self.context, relative);
        if let Some(mut earlier) = self.live.remove(&pid) {
            let replaced = image.follow(&mut earlier.image);
            let ending = if replaced { Ending::Replaced } else { earlier.image.last_ending() };
            self.finish(&mut earlier.image, ending, Some(&image));
        }
        let starts_job = self.ranks.join(&image);
        self.warnings.offer_stderr(pid);
        self.live.insert(pid, LiveProcess { image, exit_watch: ExitWatch::of(pid) });
        Ok(starts_job)
    }

    pub fn release_exiting(&mut self) {
        let exiting = self.live.iter().filter(|(_, member)| member.image.memory().is_exiting());
        for pid in exiting.map(|(pid, _)| *pid).collect::<Vec<_>>() {
            if let Some(mut member) = self.live.remove(&pid) {
                self.finish(&mut member.image, Ending::Exited, None);
            }
        }
    }

    pub fn finish_if_dead(&mut self, pid: u32) {
        // The pid may be a new process's by now.
        if self.live.get(&pid).is_some_and(|member| member.exit_watch.is_over())
            && let Some(mut member) = self.live.remove(&pid)
        {
            let ending = member.image.last_ending();
            self.finish(&mut member.image, ending, None);
        }
    }

    fn finish(&mut self, image: &mut Image, ending: Ending, successor: Option<&Image>) {
        image.look(&mut self.context);
        write_trace(image, &self.context, &self.writer);
        let mut process = image.snapshot(ending, &mut self.context);
        let others = self.live.values().map(|member| &member.image).chain(successor);
        if let Some(displaced) = self.ranks.judge(&mut process, image, &others.collect::<Vec<_>>())
        {
            self.writer.append_process(displaced, None);
        }
        self.writer.append_process(Box::new(process), Some(image.memory().clone()));
    }

    pub fn look(&mut self, writes_traces: bool) {
        for LiveProcess { image, .. } in self.live.values_mut() {
            image.look(&mut self.context);
            if writes_traces {
                write_trace(image, &self.context, &self.writer);
            }
        }
    }

    pub fn survey(&mut self) {
        self.live.values_mut().for_each(|member| member.image.survey(&mut self.context));
    }

    pub fn checkpoint(&mut self) {
        let images = self.live.values_mut().map(|member| &mut member.image);
        let mut processes: Vec<_> =
            images.map(|image| image.snapshot(image.present_ending(), &mut self.context)).collect();
        let images: Vec<_> = self.live.values().map(|member| &member.image).collect();
        for (process, image) in processes.iter_mut().zip(&images) {
            if let Some(displaced) = self.ranks.judge_running(process, image, &images) {
                self.writer.append_process(displaced, None);
            }
        }
        self.writer.checkpoint(processes);
    }
}

fn write_trace(image: &mut Image, context: &SnapshotContext, writer: &Writer) {
    for chunk in image.take_trace(context) {
        writer.append(image.facts().job.key.clone(), Record::Trace(chunk), None);
    }
}
