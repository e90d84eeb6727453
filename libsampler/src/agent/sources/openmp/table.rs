//! The entry points that are followed. `GOMP_` ones are GCC's and `__kmpc_` ones Clang's.

use super::locks::LockName;
use super::regions::RegionCall;
use super::tasks::TaskCall;
use core::ffi::CStr;

pub enum Entry {
    Region(RegionCall),
    Task(TaskCall),
    /// It returns when other threads have caught up, and may run tasks meanwhile.
    Wait,
    Acquire(LockName),
    /// It returns 0 if the lock is taken.
    Try(LockName),
    Release(LockName),
    /// It opens a region in a way that is not followed.
    Unsupported,
}

/// Stand-ins for the addresses of the locks that libgomp keeps to itself.
const UNNAMED_CRITICAL: LockName = LockName::Fixed(1);
const ATOMIC: LockName = LockName::Fixed(2);
const FIRST: LockName = LockName::Argument(0);
/// After the source location and the thread's number.
const THIRD: LockName = LockName::Argument(2);

pub fn is_openmp(name: &CStr) -> bool {
    [&b"GOMP_"[..], b"__kmpc_", b"omp_"].iter().any(|prefix| name.to_bytes().starts_with(prefix))
}

pub fn entry(name: &CStr) -> Option<Entry> {
    let name = name.to_str().ok()?;
    if let Some(rest) = name.strip_prefix("GOMP_") {
        gnu(rest)
    } else if let Some(rest) = name.strip_prefix("__kmpc_") {
        llvm(rest)
    } else {
        // Fortran's names end with an underscore.
        standard(name.strip_prefix("omp_")?.trim_end_matches('_'))
    }
}

fn gnu(name: &str) -> Option<Entry> {
    Some(match name {
        // Only GCC before 4.9 calls these.
        _ if name.starts_with("parallel") && name.ends_with("_start") => Entry::Unsupported,
        "parallel" | "parallel_sections" | "teams_reg" => Entry::Region(RegionCall::Gnu),
        "parallel_loop_static"
        | "parallel_loop_dynamic"
        | "parallel_loop_guided"
        | "parallel_loop_runtime"
        | "parallel_loop_nonmonotonic_dynamic"
        | "parallel_loop_nonmonotonic_guided"
        | "parallel_loop_nonmonotonic_runtime"
        | "parallel_loop_maybe_nonmonotonic_runtime" => Entry::Region(RegionCall::Gnu),
        "parallel_reductions" => Entry::Region(RegionCall::GnuWithReductions),
        "task" => Entry::Task(TaskCall::Gnu),
        "taskloop" | "taskloop_ull" => Entry::Task(TaskCall::GnuLoop),
        "barrier" | "barrier_cancel" | "loop_end" | "loop_end_cancel" => Entry::Wait,
        "sections_end" | "sections_end_cancel" | "ordered_start" => Entry::Wait,
        "single_copy_start" | "single_copy_end" => Entry::Wait,
        "taskwait" | "taskwait_depend" | "taskgroup_end" => Entry::Wait,
        "workshare_task_reduction_unregister" => Entry::Wait,
        "critical_start" => Entry::Acquire(UNNAMED_CRITICAL),
        "critical_end" => Entry::Release(UNNAMED_CRITICAL),
        "critical_name_start" => Entry::Acquire(FIRST),
        "critical_name_end" => Entry::Release(FIRST),
        "atomic_start" => Entry::Acquire(ATOMIC),
        "atomic_end" => Entry::Release(ATOMIC),
        _ => return None,
    })
}

fn llvm(name: &str) -> Option<Entry> {
    Some(match name {
        "fork_call_if" => Entry::Unsupported,
        "fork_call" | "fork_teams" => Entry::Region(RegionCall::Llvm),
        "omp_task_alloc" | "omp_target_task_alloc" => Entry::Task(TaskCall::Llvm),
        "barrier" | "cancel_barrier" | "barrier_master" | "barrier_master_nowait" => Entry::Wait,
        "reduce" | "reduce_nowait" | "end_reduce" | "copyprivate" | "ordered" => Entry::Wait,
        "omp_taskwait" | "omp_taskwait_51" | "end_taskgroup" => Entry::Wait,
        "omp_wait_deps" | "omp_taskwait_deps_51" | "task_reduction_modifier_fini" => Entry::Wait,
        "critical" | "critical_with_hint" | "set_lock" | "set_nest_lock" => Entry::Acquire(THIRD),
        "test_lock" | "test_nest_lock" => Entry::Try(THIRD),
        "end_critical" | "unset_lock" | "unset_nest_lock" => Entry::Release(THIRD),
        _ => return None,
    })
}

fn standard(name: &str) -> Option<Entry> {
    Some(match name {
        "set_lock" | "set_nest_lock" => Entry::Acquire(FIRST),
        "test_lock" | "test_nest_lock" => Entry::Try(FIRST),
        "unset_lock" | "unset_nest_lock" => Entry::Release(FIRST),
        _ => return None,
    })
}
