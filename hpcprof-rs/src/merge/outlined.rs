//! Names the functions that OpenMP compilers outline: `parallel region in smooth`.
//!
//! GCC's symbols tell the function but not the construct. Older Clang's tell only the construct.
//! The paths on which they ran tell the rest.

use super::names::Places;
use super::survey::{Address, Step, Survey};
use crate::model::{FunctionKind, Marker, ModuleRole};
use crate::symbolize::{Level, Routine};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// More frames of a runtime than this never stand between a construct and its function.
const MOST_RUNTIME_FRAMES: usize = 24;
const RUNTIME_PREFIXES: [&str; 3] = ["GOMP_", "gomp_", "__kmp"];

#[derive(Default)]
struct Evidence {
    ran_as_task: bool,
    host: Option<Arc<Routine>>,
}

pub fn name(survey: &Survey, places: &mut Places) {
    let mut evidence = FxHashMap::<(u32, Arc<Routine>), Evidence>::default();
    for &(caller, step) in &survey.paths {
        let Step::Code(address) = step else { continue };
        let routines = || places[&address].routines();
        for (depth, routine) in routines().enumerate().filter(|(_, it)| it.is_outlined()) {
            let callers = survey.steps(caller).take(MOST_RUNTIME_FRAMES);
            let callers = Vec::from_iter(callers.filter_map(|step| match step {
                Step::Code(call) => Some(call),
                _ => None,
            }));
            let found = evidence.entry((address.module, routine.clone())).or_default();
            let marked = survey.steps(caller).next() == Some(Step::Marker(Marker::OpenMpTask));
            found.ran_as_task |=
                depth == 0 && (marked || libgomp_runs_task(survey, places, &callers));
            let own_callers = callers.iter().filter(|call| call.module == address.module);
            let around = routines().take(depth).rev().chain(own_callers.flat_map(|call| {
                places[call].tail_caller.iter().chain(places[call].routines().rev())
            }));
            // Above a task of which nothing is known, the path says nothing of the source.
            let mut around = around.filter(|it| !is_runtime(it)).take_while(|it| {
                it.kind != FunctionKind::Task || !it.name.is_empty() || it.definition.is_some()
            });
            let host = around.find(|it| may_enclose(it, routine, marked));
            // Of those defined before the construct, the last one is around it.
            let nearness = |it: &Arc<Routine>| (it.definition.clone(), it.full_name.clone());
            found.host = found.host.take().into_iter().chain(host.cloned()).max_by_key(nearness);
        }
    }
    let renamed: FxHashMap<_, _> =
        evidence.iter().map(|(key, found)| (key, Arc::new(rename(&key.1, found)))).collect();
    for (address, place) in places {
        for level in &mut place.levels {
            if let Level::Function(routine) | Level::Inlined(routine) = level
                && routine.is_outlined()
            {
                *routine = renamed[&(address.module, routine.clone())].clone();
            }
        }
    }
}

fn is_runtime(routine: &Routine) -> bool {
    RUNTIME_PREFIXES.iter().any(|prefix| routine.name.starts_with(prefix))
}

fn may_enclose(host: &Routine, outlined: &Routine, marked: bool) -> bool {
    !host.name.is_empty()
        && match (&host.definition, &outlined.definition) {
            (Some(host), Some(construct)) => {
                host.file == construct.file && host.line <= construct.line
            }
            (None, Some(_)) => false,
            // A region is opened by its caller, but an unmarked task may run under any function.
            (_, None) => marked || outlined.kind == FunctionKind::ParallelRegion,
        }
}

/// libgomp calls a region's function straight from its entry point or from a worker's main loop.
/// It calls a task from a `GOMP_task…` function, or from deeper down in a barrier.
fn libgomp_runs_task(survey: &Survey, places: &Places, callers: &[Address]) -> bool {
    let module = |call: &Address| &survey.modules[call.module as usize];
    let in_libgomp = |call: &Address| module(call).describe().name().starts_with("libgomp");
    let mut callers = callers.iter().skip_while(|call| module(call).role == ModuleRole::Agent);
    let Some(first) = callers.next() else { return false };
    let is_named = |prefix| places[first].routines().any(|it| it.name.starts_with(prefix));
    is_named("GOMP_task")
        || is_named("gomp_barrier_handle_tasks")
        || in_libgomp(first) && !is_named("GOMP_") && callers.next().is_some_and(in_libgomp)
}

fn rename(routine: &Routine, evidence: &Evidence) -> Routine {
    let kind = if evidence.ran_as_task { FunctionKind::Task } else { routine.kind };
    let construct = if kind == FunctionKind::Task { "task" } else { "parallel region" };
    let host = if routine.name.is_empty() { evidence.host.as_deref() } else { Some(routine) };
    let [name, full_name] = match host {
        Some(host) => [&host.name, &host.full_name].map(|host| format!("{construct} in {host}")),
        None => [(); 2].map(|()| format!("OpenMP {construct}")),
    };
    Routine { name, full_name, kind, ..routine.clone() }
}
