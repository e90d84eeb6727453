//! Decides which of the processes that share a rank's variables is the rank. The rest are helpers.
//!
//! A wrapper's `mkdir` ends before the real program starts, so a verdict cannot be final. The best
//! finished claimant of each rank is remembered, and written again as a helper if it is outdone.

use crate::dynamic_symbols::defines_any;
use crate::snapshot::Image;
use libsampler::profile::{Ending, Owner, Process};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// A process that has loaded a definition of one of these is a member of the parallel program.
const RUNTIME_SYMBOLS: &[&str] =
    &["MPI_Init", "shmem_init", "gasneti_mynode", "_gfortran_caf_init", "dart_init"];

/// A process only runs another on the rank's behalf if it uses less CPU time than this, which is
/// enough for a shell or Python to start, or less than this part of the other's.
const WRAPPER_CPU_NS: i64 = 50_000_000;
const WRAPPER_SHARE: i64 = 4;

/// The highest claim wins, by its fields in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    standing: Standing,
    cpu_ns: i64,
    pid: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// Started by the rank's program.
    Offspring,
    Candidate,
    Communicator,
}

/// What the processes that compete to be one rank have in common.
#[derive(PartialEq, Eq, Hash)]
struct RankId {
    job: String,
    rank: u32,
    replaces_tasks: bool,
}

/// The best of a rank's finished processes.
struct Holder {
    claim: Claim,
    process: Box<Process>,
}

#[derive(Default)]
pub struct Ranks {
    holders: HashMap<RankId, Holder>,
    newest_job: String,
    /// The jobs whose tasks only start the real ranks, as in `srun torchrun`.
    replaced_jobs: HashSet<String>,
    /// Whether each binary is a communication runtime.
    runtimes: HashMap<PathBuf, bool>,
}

impl Ranks {
    /// Returns whether the image is the first of a new parallel job.
    pub fn join(&mut self, image: &Image) -> bool {
        let Some(RankId { job, replaces_tasks, .. }) = RankId::of(image) else { return false };
        if replaces_tasks {
            self.replaced_jobs.insert(job.clone());
        }
        std::mem::replace(&mut self.newest_job, job) != self.newest_job
    }

    /// Marks a finished process. Returns an earlier one that has to be written again.
    pub fn judge(
        &mut self,
        process: &mut Process,
        image: &Image,
        live: &[&Image],
    ) -> Option<Box<Process>> {
        let displaced = self.judge_running(process, image, live);
        let (id, peers) = (RankId::of(image)?, peers(image, live));
        if peers.is_empty() {
            self.holders.remove(&id);
        } else if !process.helper && process.rank.is_some() {
            let claim = self.claim(image, &peers, None);
            self.holders.insert(id, Holder { claim, process: Box::new(process.clone()) });
        }
        displaced
    }

    pub fn judge_running(
        &mut self,
        process: &mut Process,
        image: &Image,
        live: &[&Image],
    ) -> Option<Box<Process>> {
        let id = RankId::of(image)?;
        if !id.replaces_tasks && self.replaced_jobs.contains(&id.job) {
            (process.rank, process.job.ranks) = (None, None);
        } else if self.is_outdone(image, &id, live) {
            process.helper = true;
            return None;
        }
        let mut displaced = self.holders.remove(&id)?.process;
        displaced.helper = true;
        displaced.revision += 1;
        Some(displaced)
    }

    /// Who a running process is taken to be, for now.
    pub fn owner(&mut self, image: &Image, live: &[&Image]) -> Owner {
        let id = RankId::of(image);
        let is_task = |id: &RankId| !id.replaces_tasks && self.replaced_jobs.contains(&id.job);
        let (facts, id) = (image.facts(), id.filter(|id| !is_task(id)));
        Owner {
            rank: id.as_ref().map(|id| id.rank),
            helper: id.is_some_and(|id| self.is_outdone(image, &id, live)),
            pid: facts.id.pid,
            parent_pid: facts.parent_pid,
        }
    }

    fn is_outdone(&mut self, image: &Image, id: &RankId, live: &[&Image]) -> bool {
        let peers = peers(image, live);
        let held = self.holders.get(id).map(|holder| (holder.claim, holder.process.parent_pid));
        if peers.is_empty() && held.is_none() {
            return false;
        }
        let (family, holders_parent) = ([&peers[..], &[image]].concat(), held.map(|it| it.1));
        let own = self.claim(image, &family, holders_parent);
        held.is_some_and(|(claim, _)| claim > own)
            || peers.iter().any(|peer| self.claim(peer, &family, holders_parent) > own)
    }

    /// `family` has the live processes of the image's rank.
    fn claim(&mut self, image: &Image, family: &[&Image], holders_parent: Option<u32>) -> Claim {
        let member = |pid| family.iter().copied().find(|other| other.facts().id.pid == pid);
        let line_from = |pid| {
            std::iter::successors(member(pid), |it| member(it.facts().parent_pid))
                .take(family.len())
        };
        let (pid, own_ns) = (image.facts().id.pid, cpu_ns(image));
        let mut ancestors = line_from(image.facts().parent_pid);
        let is_wrapper = |it: &Image| cpu_ns(it) < WRAPPER_CPU_NS.max(own_ns / WRAPPER_SHARE);
        let standing = match self.communicates(image) {
            true if ancestors.any(|it| self.communicates(it)) => Standing::Offspring,
            true => Standing::Communicator,
            false if image.is_forked() || !ancestors.all(is_wrapper) => Standing::Offspring,
            false => Standing::Candidate,
        };
        // So that a wrapper is not the rank for having outworked a very brief program.
        let ran_another = image.facts().ending == Ending::Replaced
            || family.iter().any(|other| other.facts().parent_pid == pid)
            || holders_parent.is_some_and(|parent| parent == pid);
        Claim { standing, cpu_ns: own_ns - if ran_another { WRAPPER_CPU_NS } else { 0 }, pid }
    }

    fn communicates(&mut self, image: &Image) -> bool {
        image.module_paths().into_iter().any(|path| {
            let look = |path: &PathBuf| defines_any(path, RUNTIME_SYMBOLS) == Some(true);
            *self.runtimes.entry(path).or_insert_with_key(look)
        })
    }
}

impl RankId {
    fn of(image: &Image) -> Option<Self> {
        let (job, rank) = (image.facts().job.key.clone(), image.facts().rank?);
        Some(Self { job, rank, replaces_tasks: replaces_tasks(image) })
    }
}

fn replaces_tasks(image: &Image) -> bool {
    image.placement().is_some_and(|placement| placement.replaces_tasks)
}

/// The other live processes with the same rank.
fn peers<'a>(image: &Image, live: &[&'a Image]) -> Vec<&'a Image> {
    let own = image.facts();
    let is_peer = |other: &&Image| {
        let facts = other.facts();
        (facts.rank == own.rank && facts.job.key == own.job.key && facts.id != own.id)
            && replaces_tasks(other) == replaces_tasks(image)
    };
    live.iter().copied().filter(is_peer).collect()
}

/// A running image's last snapshot may be seconds old.
fn cpu_ns(image: &Image) -> i64 {
    let facts = image.facts();
    let now = (facts.ending == Ending::Running).then(|| crate::procfs::cpu_ns(facts.id.pid));
    now.flatten().unwrap_or(facts.cpu_ns).try_into().unwrap_or(i64::MAX)
}
