//! Finds a process's rank and job from what its launcher left in the environment.
//!
//! Launchers run inside one another, so a process may have the variables of several. The one that
//! counts is the nearest ancestor to have set any.

use crate::procfs::Stat;
use libsampler::launchers::conventions::{self as known, Convention, Numbers};
use libsampler::launchers::conventions::{PMI, SLURM, TORCHRUN};
use libsampler::launchers::programs::Evidence;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A launcher is looked for this many wrappers above a rank.
const MOST_WRAPPERS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub rank: u32,
    pub ranks: Option<u32>,
    /// Whether it is known to be the first rank of its node.
    pub leads_node: bool,
    /// The same in every rank of the job, if the launcher gives anything to go by.
    pub key: Option<String>,
    /// Whether the key is that of an outer job, whose tasks only start this one's ranks.
    pub replaces_tasks: bool,
}

impl Placement {
    /// `None` outside a parallel job.
    pub fn own() -> Option<Self> {
        let entries = std::env::vars_os()
            .flat_map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
        let variables = Vec::from_iter(entries);
        Self::among(&String::from_utf8_lossy(&variables), std::os::unix::process::parent_id())
    }

    /// From `NAME=value` entries, each ended by NUL.
    pub fn among(variables: &str, parent_pid: u32) -> Option<Self> {
        let process = Process { variables, parent_pid };
        let mut conventions = Vec::from_iter(Numbers(&|name| process.number(name)).conventions());
        let innermost = process.innermost(&conventions)?;
        let mut placement = process.place(innermost)?;
        if *innermost == TORCHRUN && process.torchrun_spans_nodes() {
            conventions.retain(|&other| other != innermost);
            let outer = process.innermost(&conventions).and_then(|outer| process.place(outer));
            if let Some(key) = outer.filter(Self::has_peers).and_then(|outer| outer.key) {
                (placement.key, placement.replaces_tasks) = (Some(key), true);
            }
        }
        Some(placement)
    }

    pub fn has_peers(&self) -> bool {
        self.ranks != Some(1)
    }
}

struct Process<'a> {
    variables: &'a str,
    parent_pid: u32,
}

fn value<'a>(variables: &'a str, name: &str) -> Option<&'a str> {
    variables.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
}

fn read(pid: u32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{file}")).ok()?).into_owned())
}

impl Process<'_> {
    fn number(&self, name: &str) -> Option<u32> {
        value(self.variables, name)?.parse().ok()
    }

    fn ancestors(&self) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(self.parent_pid), |&pid| Some(Stat::of(pid)?.parent))
            .take(MOST_WRAPPERS)
    }

    /// Whether an ancestor that started with `theirs` did not just hand these variables down.
    fn is_set_below(&self, theirs: &str, convention: &Convention) -> bool {
        convention.variables().any(|name| value(theirs, name) != value(self.variables, name))
    }

    fn innermost(&self, conventions: &[&'static Convention]) -> Option<&'static Convention> {
        let numbers = Numbers(&|name| self.number(name));
        let has_slurm = conventions.contains(&&SLURM);
        let in_step = numbers.is_in_parallel_step() && !self.is_in_interactive_shell();
        let counts = |it: &Convention| in_step || !numbers.may_be_of_slurm_shell(it);
        for pid in self.ancestors().take_while(|_| conventions.len() > 1) {
            // srun exports the variables of whatever job it runs in, beside its own.
            if has_slurm && read(pid, "comm").as_deref() == Some("slurmstepd\n") {
                return in_step.then_some(&SLURM);
            }
            let Some(theirs) = read(pid, "environ") else { break };
            let mut fresh = conventions.to_vec();
            fresh.retain(|convention| self.is_set_below(&theirs, convention));
            let is_new_step = fresh.contains(&&SLURM);
            // A wrapper script may copy the rank to another launcher's variable, but no key.
            if fresh.iter().any(|&it| *it != SLURM && self.key(it).is_some()) {
                return fresh.into_iter().find(|it| !is_new_step || counts(it));
            }
        }
        conventions.iter().copied().find(|it| counts(it))
    }

    /// `srun --pty -n 8 bash` gives the first task a terminal, and the shell there is no rank.
    fn is_in_interactive_shell(&self) -> bool {
        let has_terminal = |pid| {
            std::fs::read_link(format!("/proc/{pid}/fd/0"))
                .is_ok_and(|it| it.starts_with("/dev/pts"))
        };
        let task = self.number(known::SLURM_TERMINAL).and(self.number(known::SLURM_TASK_PID));
        task.is_some_and(|task| has_terminal(task) && self.ancestors().any(|pid| pid == task))
    }

    fn place(&self, convention: &Convention) -> Option<Placement> {
        let rank = self.number(convention.rank)?;
        let ranks = convention.size.and_then(|name| self.number(name));
        Some(Placement {
            rank,
            ranks,
            leads_node: rank == 0
                || convention.local_rank.and_then(|it| self.number(it)) == Some(0),
            key: self.key(convention).map(|key| format!("{key}/{}", ranks.unwrap_or_default())),
            replaces_tasks: false,
        })
    }

    fn key(&self, convention: &Convention) -> Option<String> {
        let parts = convention.key.iter().filter_map(|name| value(self.variables, name));
        let mut key: Vec<_> = parts.map(String::from).collect();
        if *convention == PMI {
            key.extend(self.hydra_address());
        } else if *convention == TORCHRUN && !self.torchrun_spans_nodes() {
            key.extend(self.torchrun_attempt());
        }
        (!key.is_empty()).then(|| key.join("."))
    }

    /// MPICH's Hydra exports no job ID, but each node's proxy is told where `mpiexec` listens.
    fn hydra_address(&self) -> Option<String> {
        self.ancestors().find_map(|pid| {
            let line = read(pid, "cmdline")?;
            let after = |flag| line.split('\0').skip_while(|word| *word != flag).nth(1);
            let (address, group) = (after("--control-port")?, after("--pgid")?);
            // A proxy that takes this flag may serve later spawns too, so its group is only that of
            // the first job on its node, and differs between the nodes of a spawned job.
            let is_reused = after("--gpu-subdevs-per-proc").is_some();
            Some(format!("{address}.{}", if is_reused { "" } else { group }))
        })
    }

    fn torchrun_spans_nodes(&self) -> bool {
        self.number(known::TORCHRUN_LOCAL_SIZE) != TORCHRUN.size.and_then(|it| self.number(it))
    }

    /// By default every run has the same ID and port, so the torchrun process tells them apart.
    /// Several nodes have nothing of the kind in common, and each counts restarts for itself.
    fn torchrun_attempt(&self) -> Option<String> {
        let pid = self.ancestors().find(|&pid| {
            read(pid, "environ").is_none_or(|theirs| self.is_set_below(&theirs, &TORCHRUN))
        })?;
        let (host, started) = (nix::unistd::gethostname().ok()?, Stat::of(pid)?.start_ticks);
        Some(format!("{host:?}.{pid}.{started}.{}", self.number(known::TORCHRUN_RESTARTS)?))
    }
}

pub fn is_launcher(program: &Path) -> bool {
    let evidence = |path: &Path| Evidence::for_name(path.file_name()?.as_bytes());
    // `oshrun` may be a link to `orterun`, and `mpiexec` one to nearly anything.
    let names = [program.canonicalize().ok(), Some(program.into())];
    let mut wanted = names.iter().flatten().filter_map(|name| evidence(name));
    wanted.any(|evidence| std::fs::read(program).is_ok_and(|contents| evidence.is_in(&contents)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: &str = "SLURM_PROCID=1 SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=3";

    fn place(environment: &str) -> Option<Placement> {
        let entries = environment.split(' ').filter(|it| known::describes_job(it.as_bytes()));
        Placement::among(&Vec::from_iter(entries).join("\0"), 0)
    }

    fn rank_and_size(environment: &str) -> Option<(u32, u32)> {
        place(environment).map(|found| (found.rank, found.ranks.unwrap()))
    }

    #[test]
    fn a_batch_script_or_interactive_shell_is_no_rank() {
        assert_eq!(place("SLURM_PROCID=0 SLURM_JOB_ID=7"), None);
        for step in ["4294967290", "0 SLURM_PTY_PORT=9", "0 SLURM_STEP_NUM_TASKS=1"] {
            for plugin in ["", "PMIX_RANK=0 PMIX_NAMESPACE=n", "PALS_RANKID=0 PALS_APID=7.0"] {
                let shell = format!("SLURM_PROCID=0 SLURM_JOB_ID=7 SLURM_STEP_ID={step} {plugin}");
                assert_eq!(place(&shell), None, "{shell}");
                assert_eq!(rank_and_size(&format!("{shell} PMI_RANK=0 PMI_SIZE=4")), Some((0, 4)));
            }
        }
    }

    #[test]
    fn with_no_ancestor_to_ask_the_usual_inner_launcher_counts() {
        for (inner, expected) in [
            ("SLURM_PTY_PORT=9", (1, 3)),
            ("RANK=5 WORLD_SIZE=6 MASTER_PORT=29500", (1, 3)),
            ("RANK=5 WORLD_SIZE=6 TORCHELASTIC_RESTART_COUNT=0", (5, 6)),
            ("OMPI_COMM_WORLD_RANK=40 OMPI_COMM_WORLD_SIZE=96", (40, 96)),
            ("PALS_RANKID=1 PMI_RANK=7 PMI_SIZE=8", (7, 8)),
        ] {
            assert_eq!(rank_and_size(&format!("{STEP} {inner}")), Some(expected), "{inner}");
        }
    }

    #[test]
    fn a_requeued_or_spawned_job_has_a_key_of_its_own() {
        let key = |environment: &str| place(environment).unwrap().key.unwrap();
        assert_ne!(key(STEP), key(&format!("{STEP} SLURM_RESTART_COUNT=1")));
        assert_ne!(key("PMI_RANK=0 PMI_JOBID=3"), key("PMI_RANK=0 PMI_JOBID=3 PMI_SPAWNED=1"));
    }
}
