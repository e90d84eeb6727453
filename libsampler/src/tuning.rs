//! The environment variables that a profile keeps. Profiles are shared, so the list is fixed, and
//! has only names whose values are numbers and keywords.

const KEPT: &str = "OMP_NUM_THREADS OMP_PROC_BIND OMP_PLACES OMP_SCHEDULE OMP_DYNAMIC \
    OMP_WAIT_POLICY OMP_MAX_ACTIVE_LEVELS OMP_THREAD_LIMIT OMP_STACKSIZE GOMP_CPU_AFFINITY \
    GOMP_SPINCOUNT KMP_AFFINITY KMP_BLOCKTIME KMP_HW_SUBSET MKL_NUM_THREADS OPENBLAS_NUM_THREADS \
    BLIS_NUM_THREADS CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES MALLOC_ARENA_MAX \
    MALLOC_TRIM_THRESHOLD_ MALLOC_MMAP_THRESHOLD_ SLURM_CPUS_PER_TASK SLURM_CPU_BIND_TYPE \
    OMPI_MCA_pml OMPI_MCA_btl UCX_TLS FI_PROVIDER I_MPI_FABRICS I_MPI_PIN_DOMAIN";

/// Takes a `NAME=value` entry.
pub fn is_listed(entry: &[u8]) -> bool {
    let name = entry.split(|&byte| byte == b'=').next().unwrap_or_default();
    KEPT.as_bytes().split(|&byte| byte == b' ').any(|kept| kept == name)
}
