//! The environment variables through which launchers tell a process its rank and job.

/// How one family of launchers describes a job.
#[derive(PartialEq, Eq)]
pub struct Convention {
    pub rank: &'static str,
    /// The number of ranks.
    pub size: Option<&'static str>,
    /// The rank among those of one node.
    pub local_rank: Option<&'static str>,
    /// Together, those that are set are the same in all ranks and differ between jobs.
    pub key: &'static [&'static str],
}

/// Launchers run inside one another, and ranks inherit the outer one's variables. Those that
/// usually are the inner one come first.
const CONVENTIONS: &[Convention] = &[
    TORCHRUN,
    Convention {
        rank: "OMPI_COMM_WORLD_RANK",
        size: Some("OMPI_COMM_WORLD_SIZE"),
        local_rank: Some("OMPI_COMM_WORLD_LOCAL_RANK"),
        // Version 4's namespace has only 16 bits of chance in it; the other is random.
        key: &[PMIX_JOB, "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"],
    },
    Convention {
        rank: "MPIRUN_RANK",
        size: Some("MPIRUN_NPROCS"),
        local_rank: Some("MV2_COMM_WORLD_LOCAL_RANK"),
        key: &["MPIRUN_ID", "MPIRUN_HOST"],
    },
    PMI,
    Convention { rank: "PMI_ID", key: &["PMI_PORT"], ..PMI },
    PALS,
    Convention { rank: "ALPS_APP_PE", size: PMI.size, local_rank: None, key: &["ALPS_APP_ID"] },
    Convention {
        rank: "JSM_NAMESPACE_RANK",
        size: Some("JSM_NAMESPACE_SIZE"),
        local_rank: Some("JSM_NAMESPACE_LOCAL_RANK"),
        key: &["LSB_JOBID", PMIX_JOB],
    },
    Convention {
        rank: "FLUX_TASK_RANK",
        size: Some("FLUX_JOB_SIZE"),
        local_rank: Some("FLUX_TASK_LOCAL_ID"),
        key: &["FLUX_JOB_ID"],
    },
    SLURM,
    PMIX,
];

pub const TORCHRUN: Convention = Convention {
    rank: "RANK",
    size: Some("WORLD_SIZE"),
    local_rank: Some("LOCAL_RANK"),
    key: &["TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"],
};
/// Hydra, and resource managers that speak its protocol. From MPICH 4.2 on, only `PMI_SPAWNED`
/// tells the children of `MPI_Comm_spawn` from their parents.
pub const PMI: Convention = Convention {
    rank: "PMI_RANK",
    size: Some("PMI_SIZE"),
    local_rank: Some("MPI_LOCALRANKID"),
    key: &[
        "I_MPI_HYDRA_UUID",
        "PMI_JOBID",
        "PMI_SPAWNED",
        "FLUX_JOB_ID",
        "PALS_APID",
        SLURM_JOB,
        SLURM_STEP,
        SLURM_RESTARTS,
    ],
};
const PALS: Convention = Convention {
    rank: "PALS_RANKID",
    size: PMI.size,
    local_rank: Some("PALS_LOCAL_RANKID"),
    key: &["PALS_APID", SLURM_RESTARTS],
};
pub const SLURM: Convention = Convention {
    rank: "SLURM_PROCID",
    size: Some(SLURM_TASKS),
    local_rank: Some("SLURM_LOCALID"),
    key: &[SLURM_JOB, SLURM_STEP, SLURM_RESTARTS],
};
const PMIX: Convention =
    Convention { rank: "PMIX_RANK", size: None, local_rank: None, key: &[PMIX_JOB] };

/// GASNet's `smp`, `udp` and `ssh` spawners each set one of these, but tell no rank.
pub const GASNET_SPAWNERS: [&str; 4] =
    ["GASNET_PSHM_NODES", "AMUDP_WORKER_ARGS", "AMUDP_SLAVE_ARGS", "GASNET_SPAWN_ARGS"];

/// Anyone may set `RANK`, but only torchrun sets this.
pub const TORCHRUN_RESTARTS: &str = "TORCHELASTIC_RESTART_COUNT";
pub const TORCHRUN_LOCAL_SIZE: &str = "LOCAL_WORLD_SIZE";

const PMIX_JOB: &str = "PMIX_NAMESPACE";
pub const SLURM_JOB: &str = "SLURM_JOB_ID";
const SLURM_STEP: &str = "SLURM_STEP_ID";
const SLURM_TASKS: &str = "SLURM_STEP_NUM_TASKS";
/// A requeued job keeps its ID, and numbers its steps from 0 again.
const SLURM_RESTARTS: &str = "SLURM_RESTART_COUNT";
pub const SLURM_TASK_PID: &str = "SLURM_TASK_PID";
/// Set in an interactive shell, and inherited by the steps that are started from it.
pub const SLURM_TERMINAL: &str = "SLURM_PTY_PORT";
/// Slurm numbers its batch, extern and interactive steps from here up.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

impl Convention {
    pub fn variables(&self) -> impl Iterator<Item = &'static str> {
        let numbers = [Some(self.rank), self.size, self.local_rank];
        numbers.into_iter().flatten().chain(self.key.iter().copied())
    }
}

/// Those of a process's variables that are numbers, by name.
#[derive(Clone, Copy)]
pub struct Numbers<'a>(pub &'a dyn Fn(&str) -> Option<u32>);

impl Numbers<'_> {
    /// The conventions that give the process a rank, the likeliest first.
    pub fn conventions(self) -> impl Iterator<Item = &'static Convention> {
        CONVENTIONS.iter().filter(move |&convention| {
            self.0(convention.rank).is_some()
                && (*convention != TORCHRUN || self.0(TORCHRUN_RESTARTS).is_some())
        })
    }

    /// `sbatch`, `salloc` and `srun -n 1` give a rank to a whole script or shell.
    pub fn is_in_parallel_step(self) -> bool {
        let has_peers = self.0(SLURM_TASKS).map_or(self.0(SLURM_TERMINAL).is_none(), |it| it > 1);
        has_peers && self.0(SLURM_STEP).is_some_and(|step| step < FIRST_SPECIAL_STEP)
    }

    /// Whether Slurm, or one of its MPI plugins, may have set these for a script or shell.
    pub fn may_be_of_slurm_shell(self, convention: &Convention) -> bool {
        let size = convention.size.and_then(self.0);
        *convention == SLURM
            || [PMI, PALS, PMIX].contains(convention)
                && self.0(SLURM_STEP).is_some()
                && self.0(convention.rank) == Some(0)
                && size.is_none_or(|size| Some(size) == self.0(SLURM_TASKS))
    }

    /// As far as the variables alone can tell.
    pub fn rank(self) -> Option<u32> {
        let counts = |it: &_| self.is_in_parallel_step() || !self.may_be_of_slurm_shell(it);
        self.0(self.conventions().find(|it| counts(it))?.rank)
    }
}

/// Whether this `NAME=value` entry may tell a process's rank or job. The collector gets these.
pub fn describes_job(entry: &[u8]) -> bool {
    let name = entry.split(|&byte| byte == b'=').next().unwrap_or_default();
    CONVENTIONS
        .iter()
        .flat_map(Convention::variables)
        .chain([SLURM_TERMINAL, SLURM_TASK_PID, TORCHRUN_RESTARTS, TORCHRUN_LOCAL_SIZE])
        .chain(GASNET_SPAWNERS)
        .any(|known| known.as_bytes() == name)
}
