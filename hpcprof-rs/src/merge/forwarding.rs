//! Leaves out the frames of the wrappers that pass a call on, so that the program is seen to call MPI
//! or libc itself.

use super::names::Names;
use super::survey::{Address, PathId, Step, Survey};
use crate::model::Profile;
use rustc_hash::FxHashSet;

/// The agent's function through which it makes calls of its own.
const OWN_QUESTION: &str = "own_question";
/// The agent's modules whose functions call libc and the allocator on the program's behalf.
const LIBC_WRAPPERS: [&str; 3] =
    ["::files::wrappers::", "::heap::wrappers::", "::heap::mappings::"];

/// For each path, the one that it is shown to extend.
pub fn callers(survey: &Survey, names: &Names, profile: &Profile) -> Vec<Option<PathId>> {
    let counted = FxHashSet::from_iter(survey.paths.iter().filter_map(|&(caller, step)| {
        survey
            .call_site(caller, step)
            .filter(|_| survey.steps(caller).nth(1) == Some(Step::AnyCaller))
    }));
    let agents = |step: Step| {
        let Step::Code(address) = step else { return None };
        names.code[&address].scopes[0].function().filter(|&it| profile.is_agent(it))
    };
    let is_counted = |address: Address| counted.contains(&address);
    let last_of = |path: &PathId| agents(survey.paths[*path as usize].1);
    let wraps_libc = |path: &PathId| {
        let name = last_of(path).map_or("", |it| &profile.functions[it].full_name);
        LIBC_WRAPPERS.iter().any(|module| name.contains(module))
    };
    let before_wrapper = |path: Option<PathId>| {
        let mut paths =
            std::iter::successors(path.filter(wraps_libc), |&it| survey.paths[it as usize].0);
        paths.find(|it| last_of(it).is_none())
    };
    // For a path that ends in a wrapper, the program's call of that.
    let mut wrapped_at: Vec<Option<PathId>> = Vec::with_capacity(survey.paths.len());
    let caller_of = |&(caller, step): &(Option<PathId>, Step)| {
        let (above, own) = (caller.and_then(|path| wrapped_at[path as usize]), agents(step));
        let is_call =
            || matches!(survey.steps(caller).next(), Some(Step::Code(it)) if is_counted(it));
        let passes_on = own.is_some_and(|it| !profile.functions[it].name.contains(OWN_QUESTION));
        wrapped_at.push(if passes_on { above.or(caller.filter(|_| is_call())) } else { None });
        if own.is_some() { caller } else { above.or_else(|| before_wrapper(caller)).or(caller) }
    };
    survey.paths.iter().map(caller_of).collect()
}
