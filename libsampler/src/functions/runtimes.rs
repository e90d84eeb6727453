//! How to tell that a runtime is linked into a binary: by a function that it cannot do without.

use super::elf::Strings;
use std::vec::Vec;

pub struct Runtime {
    /// As in the table of name patterns.
    pub name: &'static str,
    /// No program would call a function of its own by one of these names.
    pub landmarks: &'static [&'static str],
}

pub const RUNTIMES: [Runtime; 9] = [
    Runtime {
        name: "MPI",
        landmarks: &["PMPI_Comm_rank", "MPI_Comm_rank", "PMPI_Init", "MPI_Init"],
    },
    Runtime {
        name: "GASNet",
        landmarks: &["gasnetc_AMPoll", "gasnetc_exit", "gasneti_fatalerror", "_gasneti_fatalerror"],
    },
    Runtime { name: "Chapel", landmarks: &["chpl_comm_init", "chpl_gen_main"] },
    Runtime { name: "Qthreads", landmarks: &["qthread_initialize"] },
    Runtime { name: "DART", landmarks: &["dart_team_myid", "dart_team_memalloc_aligned"] },
    Runtime { name: "OpenSHMEM", landmarks: &["shmem_my_pe", "shmem_n_pes", "shmem_barrier_all"] },
    Runtime {
        name: "OpenMP",
        landmarks: &["GOMP_parallel", "GOMP_barrier", "gomp_team_start", "__kmpc_fork_call"],
    },
    Runtime { name: "Python", landmarks: &["_PyEval_EvalFrameDefault"] },
    Runtime { name: "GPU", landmarks: &["cudaLaunchKernel", "__cudaRegisterFatBinary"] },
];

/// Names that are still in their file are read in pieces of this size.
const WINDOW_BYTES: u32 = 1 << 16;
const LONGEST_LANDMARK: u32 = 64;

/// Those among the names at these offsets.
pub(super) fn landmarks(strings: &Strings, mut offsets: Vec<u32>) -> Vec<&'static str> {
    let all = || RUNTIMES.iter().flat_map(|runtime| runtime.landmarks).copied();
    let initials = Vec::from_iter(all().map(|landmark| landmark.as_bytes()[0]));
    let mut found = Vec::new();
    if let Strings::Held(bytes) = strings {
        offsets.retain(|&it| bytes.get(it as usize).is_some_and(|it| initials.contains(it)));
    }
    offsets.sort_unstable();
    for near in offsets.chunk_by(|a, b| a / WINDOW_BYTES == b / WINDOW_BYTES) {
        let window = strings.window(near[0], (WINDOW_BYTES + LONGEST_LANDMARK).into());
        let names = near.iter().filter_map(|it| window.as_ref()?.get((it - near[0]) as usize..));
        for name in names.filter(|name| name.first().is_some_and(|it| initials.contains(it))) {
            let is_it =
                |it: &&str| name.get(it.len()) == Some(&0) && name.starts_with(it.as_bytes());
            found.extend(all().find(is_it));
        }
    }
    found
}
