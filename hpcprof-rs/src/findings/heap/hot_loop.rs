//! A function allocates and frees so often that the allocator takes its time.

use crate::analysis::phrases::{bytes, duration, roughly};
use crate::analysis::seconds;
use crate::findings::{Evidence, Finding};
use crate::model::{ContextId, FunctionId, Profile, Role, Table, Values};
use anyhow::Result;
use std::collections::BTreeMap;

const FUNCTIONS: [&str; 12] = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "cfree",
    "memalign",
    "posix_memalign",
    "aligned_alloc",
    "mmap",
    "munmap",
    "operator new",
    "operator delete",
];
const LIBRARIES: [&str; 4] = ["libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc"];
const LEAST_ALLOCATIONS: f64 = 1000.0;
/// Code that keeps what it allocates is building something, and its time is mostly page faults.
const LEAST_TURNOVER: f64 = 4.0;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let analysis = evidence.analysis;
    let allocations = analysis.values_for(Role::HeapAllocations)?;
    if allocations.total().amount == 0 {
        return Ok(Vec::new());
    }
    let within = within_allocator(analysis.profile);
    let time = Values::from(Vec::from_iter(analysis.cpu.iter().filter(|it| within[it.0])));
    // A function allocates on one line, and frees on another.
    let by_function = |values: &Values| {
        let mut sums = BTreeMap::new();
        for (culprit, amount) in analysis.holders(values) {
            sums.entry(analysis.tree.name(culprit.call)).or_insert((culprit, 0.0)).1 += amount;
        }
        sums
    };
    let (time, sizes) =
        (by_function(&time), by_function(&analysis.values_for(Role::HeapAllocated)?));
    let held = by_function(&analysis.values_for(Role::HeapPeak)?);
    let finding = |(name, (culprit, number))| {
        let stake = seconds(time.get(name)?.1 as u64);
        let recycles = sizes.get(name)?.1 >= LEAST_TURNOVER * held.get(name).map_or(0.0, |it| it.1);
        (number >= LEAST_ALLOCATIONS && recycles && evidence.matters(stake)).then_some(())?;
        let sentence = format!(
            "Allocation in a hot loop: {culprit} allocates about {} blocks of {} on average, and spends {} in the allocator",
            roughly(number),
            bytes((sizes.get(name)?.1 / number).round() as u64),
            duration(stake),
        );
        Some(Finding::blaming(analysis, "hot-allocation", stake, Some(culprit), sentence))
    };
    Ok(by_function(&allocations).into_iter().filter_map(finding).collect())
}

fn within_allocator(profile: &Profile) -> Table<ContextId, bool> {
    let is_allocators = |id: FunctionId| {
        let name = profile.functions[id].name.trim_start_matches("__libc_").trim_end_matches("[]");
        let library = profile.module_of(id).map_or("", |it| it.name());
        FUNCTIONS.contains(&name) || LIBRARIES.iter().any(|it| library.starts_with(it))
    };
    let mut within = Table::default();
    for context in profile.tree.iter() {
        let is_inside = context.parent.is_some_and(|parent| within[parent]);
        within.push(is_inside || context.scope.function().is_some_and(is_allocators));
    }
    within
}
