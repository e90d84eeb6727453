//! Executables that only start other programs. They are not sampled.
//!
//! A name only raises the question, since a user's program may well be called `flux`. The answer
//! is in the file: each launcher holds the name of its own library, or of a variable that it reads.

/// Names up to the first dot, and texts of which the real program holds at least one.
const FAMILIES: &[(&str, &str)] = &[
    ("mpirun mpiexec", "libopen-rte orte_submit prterun HYDRA_ I_MPI_ PALS_ PMI_SIZE libslurm"),
    // Open MPI and its OpenSHMEM.
    ("orterun orted oshrun shmemrun", "libopen-rte orte_submit orte_daemon prterun"),
    ("prterun prte prted prun", "libprrte prte_init"),
    // MPICH, Intel MPI and MVAPICH.
    ("hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy", "HYDRA_ HYD_"),
    ("mpirun_rsh mpispawn", "MPISPAWN_"),
    // Resource managers.
    ("srun slurmstepd", "libslurm SLURM_STEP_"),
    ("aprun palsd", "ALPS_ PALS_"),
    ("jsrun", "JSM_"),
    ("blaunch", "LSB_"),
    ("flux flux-shell", "libflux-core flux_open"),
    // GASNet, UPC++ and coarrays.
    (
        "amudprun gasnetrun_ibv gasnetrun_mpi gasnetrun_ofi gasnetrun_ucx",
        "AMUDP_ GASNET_ gasnetrun",
    ),
    ("upcxx-run upcrun", "GASNET_"),
    ("cafrun", "OpenCoarrays"),
    ("ssh rsh", "SSH_AUTH_SOCK rcmd"),
    ("hpcrun-rs", crate::settings::VARIABLE),
];

/// What shows that an executable is the launcher whose name it has.
#[derive(Clone, Copy)]
pub struct Evidence(&'static str);

impl Evidence {
    /// `None` if no launcher has this name.
    pub fn for_name(file_name: &[u8]) -> Option<Self> {
        let stem = file_name.split(|&byte| byte == b'.').next()?;
        let has_name = |names: &str| names.split(' ').any(|name| name.as_bytes() == stem);
        FAMILIES.iter().find(|(names, _)| has_name(names)).map(|(_, texts)| Self(texts))
    }

    pub fn is_in(self, contents: &[u8]) -> bool {
        self.0.split(' ').map(str::as_bytes).any(|text| {
            contents.windows(text.len()).any(|part| part.first() == text.first() && part == text)
        })
    }
}
