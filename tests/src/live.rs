//! Jobs that never end, and what `hpcprof-rs now` says of them.

use crate::{Mpi, Run, Running, Scratch, eventually};
use libsampler::profile::{LIVE_EXTENSION, NeedKind, Process, Record};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub struct Job<'a> {
    scratch: &'a Scratch,
    pub profile: PathBuf,
    running: Option<Running>,
}

impl<'a> Job<'a> {
    /// `command` is given the profile's directory.
    pub fn start(scratch: &'a Scratch, command: impl FnOnce(&Path) -> Run) -> Self {
        let profile = scratch.new_path("profile");
        Self { scratch, running: Some(command(&profile).start()), profile }
    }

    /// One of the ways of `live/stalls.c`.
    pub fn stalled(scratch: &'a Scratch, mpi: Mpi, ranks: u32, way: &str) -> Self {
        let program = scratch.compile(&mpi.tool("mpicc"), "live/stalls.c", &[]);
        Self::start(scratch, |profile| {
            // Ranks spin as they do on cores of their own, though several jobs may share these.
            let hpcrun = scratch.hpcrun().env("OMPI_MCA_mpi_yield_when_idle", "0");
            let hpcrun = hpcrun.env("OMPI_MCA_hwloc_base_binding_policy", "none");
            hpcrun.arg("-o").arg(profile).args(mpi.launcher(ranks)).arg(program).arg(way)
        })
    }

    pub fn now(&self) -> Run {
        self.scratch.hpcprof().arg("now").arg(&self.profile)
    }

    /// The first answer that is such.
    #[track_caller]
    pub fn until(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let outcome = self.now().arg("--json").finish();
            let answer = (outcome.status == 0).then(|| outcome.json()).filter(&is_wanted);
            answer.is_none().then(|| std::thread::sleep(Duration::from_secs(1)));
            answer
        })
    }

    /// Ends it as a batch system does, and returns its findings.
    pub fn findings(mut self) -> Vec<Value> {
        self.end();
        eventually(|| live_files(&self.profile).is_empty().then_some(()));
        self.scratch.report(&self.profile)["findings"].as_array().unwrap().clone()
    }

    pub fn end(&mut self) {
        let Some(running) = self.running.take() else { return };
        // SAFETY: `kill` touches no memory, and the process is our own unreaped child.
        unsafe { libc::kill(running.pid(), libc::SIGTERM) };
        running.finish();
    }
}

impl Drop for Job<'_> {
    /// A launcher that is killed outright may leave its ranks behind.
    fn drop(&mut self) {
        self.end();
    }
}

pub fn live_files(profile: &Path) -> Vec<PathBuf> {
    let paths = profile.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == LIVE_EXTENSION)).collect()
}

/// The record of the ranks of a job that runs on one node.
pub fn live_record(profile: &Path) -> Process {
    eventually(|| {
        let bytes = std::fs::read(live_files(profile).first()?).ok()?;
        libsampler::profile::records(&bytes).find_map(|(_, framed)| match framed.ok()?.decode() {
            Ok(Record::Process(process)) if process.job.ranks.is_some() => Some(*process),
            _ => None,
        })
    })
}

/// Writes the live files of a large job, from that of the way `orphan`. Its further ranks are as rank
/// 0 is. Returns their mean size.
pub fn enlarge(original: &Process, [nodes, ranks_each]: [u32; 2], directory: &Path) -> usize {
    std::fs::create_dir_all(directory).unwrap();
    let size = nodes * ranks_each;
    let positions_of = |rank: u32| {
        let model = Some(if rank == 2 { 2 } else { 0 });
        let own = original.positions.iter().filter(move |it| it.owner.unwrap().rank == model);
        own.cloned().map(move |mut position| {
            position.owner.iter_mut().for_each(|it| (it.rank, it.pid) = (Some(rank), rank));
            position.stays.iter_mut().for_each(|it| it.ns += u64::from(rank) * 7919);
            let collectives = position.needs.iter_mut();
            collectives.filter(|it| it.kind() != NeedKind::Receive).for_each(|it| it.size = size);
            position
        })
    };
    let now_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let write = |node: u32| {
        let ranks = node * ranks_each..(node + 1) * ranks_each;
        let mut record =
            Process { positions: ranks.flat_map(positions_of).collect(), ..original.clone() };
        (record.id.host, record.id.start_unix_ns) = (format!("node{node}"), now_ns);
        record.job.ranks = Some(size);
        let bytes = Record::Process(record.into()).encode();
        std::fs::write(directory.join(format!(".node{node}-0.{LIVE_EXTENSION}")), &bytes).unwrap();
        bytes.len()
    };
    (0..nodes).map(write).sum::<usize>() / nodes as usize
}
