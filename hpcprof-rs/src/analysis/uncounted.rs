//! Says which calls of a runtime that is linked into the executable have no counts.

use super::Analysis;
use super::folding::Activity;
use crate::model::{CallSite, ModuleRole, Profile};
use libsampler::functions::RUNTIMES;

pub fn caveat(analysis: &Analysis) -> Option<&'static str> {
    let profile = analysis.profile;
    let counts =
        |prefix| profile.call_sites.iter().any(|it: &CallSite| it.function.starts_with(prefix));
    // Both runtimes are also in programs that run alone.
    let communicates =
        || analysis.cpu.iter().any(|it| analysis.folding.activity(it.0) == Activity::Communication);
    let holds = |runtime| is_linked_in(profile, runtime);
    Some(match () {
        () if holds("Chapel") && counts("chpl_comm_") => return None,
        () if holds("Chapel") && analysis.teams.len() > 1 && communicates() => {
            "No get, put or remote task of Chapel was counted"
        }
        () if holds("GASNet") && counts("gasnet") => {
            "GASNet's collectives and atomics are not counted, nor puts and gets through shared memory"
        }
        () if holds("GASNet") && communicates() => "No call of GASNet was counted",
        () if holds("OpenSHMEM") && !counts("shmem_") => {
            "OpenSHMEM is linked into the executable, so its calls are not counted"
        }
        () if holds("MPI") && !counts("MPI_") => {
            "MPI is linked into the executable, so its calls are not counted"
        }
        () => return None,
    })
}

fn is_linked_in(profile: &Profile, runtime: &str) -> bool {
    let landmarks =
        RUNTIMES.iter().find(|it| it.name == runtime).map_or(&[][..], |it| it.landmarks);
    profile.functions.iter().any(|function| {
        function.module.is_some_and(|it| profile.modules[it].role == ModuleRole::Executable)
            && landmarks.contains(&&*function.name)
    })
}
