//! `report --json`.

use crate::analysis::annotated::Listing;
use crate::analysis::communication_paths::PathRow;
use crate::analysis::elapsed::Elapsed;
use crate::analysis::files::Files;
use crate::analysis::libraries::Library;
use crate::analysis::matrix::Matrix;
use crate::analysis::resources::Counts;
use crate::analysis::timeline::Slice;
use crate::analysis::views::View;
use crate::analysis::{Analysis, seconds};
use crate::model::{Ending, ProcessId, ThreadId};
use crate::summary::Summary;
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use std::io::Write;

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    processes: Vec<Process<'a>>,
    view: &'a View,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    source: &'a [Listing],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub libraries: Option<&'a [Library]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    timeline: &'a [Slice],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub communication_paths: &'a [PathRow],
    #[serde(flatten)]
    pub matrix: Option<&'a Matrix>,
    #[serde(flatten)]
    pub files: Option<&'a Files>,
}

#[derive(Serialize)]
struct Process<'a> {
    /// `None` for a helper too, so that it displaces no rank.
    rank: Option<u32>,
    helper_of_rank: Option<u32>,
    host: &'a str,
    pid: u32,
    executable: &'a str,
    ending: &'static str,
    threads: usize,
    wall_seconds: f64,
    cpu_seconds: f64,
    peak_memory_bytes: u64,
    #[serde(flatten)]
    counts: Counts,
    thread_list: Vec<Thread<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_tracks: Vec<Track<'a>>,
}

/// Such as a device's stream.
#[derive(Serialize)]
struct Track<'a> {
    /// What `--thread` takes.
    number: u32,
    kind: &'static str,
    name: &'a str,
}

#[derive(Serialize)]
struct Thread<'a> {
    thread: u32,
    name: &'a str,
    cpu_seconds: f64,
    #[serde(flatten)]
    counts: Counts,
    affinity: &'a [(u32, u32)],
    numa_nodes: &'a [u32],
    elapsed: Option<Elapsed>,
    idle: bool,
}

impl<'a> Report<'a> {
    pub fn new(
        analysis: &'a Analysis,
        summary: &'a Summary,
        view: &'a View,
        source: &'a [Listing],
        timeline: &'a [Slice],
    ) -> Result<Self> {
        let processes = Vec::from_iter(analysis.profile.selected_processes(analysis.selection));
        let processes =
            processes.par_iter().map(|&id| process(analysis, id)).collect::<Result<_>>()?;
        Ok(Self {
            summary,
            processes,
            view,
            source,
            libraries: None,
            timeline,
            communication_paths: &[],
            matrix: None,
            files: None,
        })
    }
}

fn process<'a>(analysis: &'a Analysis, id: ProcessId) -> Result<Process<'a>> {
    let (profile, process) = (analysis.profile, &analysis.profile.processes[id]);
    let thread = |id: ThreadId| {
        let thread = profile.thread(id);
        Ok(Thread {
            thread: thread.number,
            name: &thread.name,
            cpu_seconds: seconds(thread.usage.cpu_ns),
            counts: Counts::from_iter([&thread.usage]),
            affinity: &thread.affinity,
            numa_nodes: &thread.numa_nodes,
            elapsed: Elapsed::of_thread(profile, id)?,
            idle: thread.is_idle,
        })
    };
    let thread_list: Vec<_> =
        profile.cpu_threads_in(id, analysis.selection).map(thread).collect::<Result<_>>()?;
    let tracks = profile.threads_in(id, analysis.selection).map(|id| profile.thread(id));
    let others = tracks.filter(|it| !it.is_on_cpu());
    let others =
        others.map(|it| Track { number: it.number, kind: it.kind.describe(), name: &it.name });
    Ok(Process {
        rank: process.rank.filter(|_| !process.helper),
        helper_of_rank: process.rank.filter(|_| process.helper),
        host: &process.host,
        pid: process.pid,
        executable: &process.executable,
        ending: match process.ending {
            Ending::Running => "checkpoint",
            Ending::Exited => "exited",
            Ending::Replaced => "replaced",
            Ending::Killed => "killed",
        },
        threads: thread_list.len(),
        wall_seconds: seconds(process.wall_ns),
        cpu_seconds: seconds(process.cpu_ns),
        peak_memory_bytes: process.peak_memory_bytes,
        counts: Counts::of_process(profile, id, analysis.selection),
        thread_list,
        other_tracks: others.collect(),
    })
}

pub fn write(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    Ok(writeln!(out)?)
}
