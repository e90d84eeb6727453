//! Python's frames in a profile, and what the frames around them are.

use super::Analysis;
use super::calls::CallId;
use crate::model::*;
use libsampler::profile as recorded;

pub const INTERPRETER: &str = "[Python interpreter]";
/// Stands for the functions that find and load a module.
pub const IMPORT: &str = "import";

/// Whether it came with its name and file, as an interpreter's functions do.
pub fn is_interpreted(profile: &Profile, function: FunctionId) -> bool {
    let function = &profile.functions[function];
    function.module.is_none() && function.definition.is_some()
}

pub fn is_gil_wait(profile: &Profile, context: ContextId) -> bool {
    let words = recorded::Marker::GilWait.describe();
    matches!(profile.tree[context].scope, Scope::Marker(it) if it.words(profile) == words)
}

/// Whether it is a part of Python's machinery for `import`.
pub fn imports(profile: &Profile, function: FunctionId) -> bool {
    let file = profile.functions[function].definition.map(|it| &profile.files[it.file].path);
    file.is_some_and(|path| {
        path.starts_with("<frozen importlib._bootstrap") || path.contains("/importlib/_bootstrap")
    })
}

/// For each context that is a part of an `import`, the outermost frame of that machinery.
pub fn outermost_imports(profile: &Profile) -> Table<ContextId, Option<ContextId>> {
    let mut outermost = Table::<ContextId, Option<ContextId>>::default();
    for (id, context) in profile.tree.entries() {
        let starts = || context.scope.function().filter(|&it| imports(profile, it)).map(|_| id);
        outermost.push(context.parent.and_then(|parent| outermost[parent]).or_else(starts));
    }
    outermost
}

/// Gives the name of an interpreted function's file, unless that is the script, which a user may rename.
pub fn modules(analysis: &Analysis) -> impl Fn(CallId) -> Option<String> {
    let (profile, tree) = (analysis.profile, &analysis.tree);
    let file = move |call: CallId| {
        let function = tree.names[tree.calls[call].name].function;
        Some(
            profile.functions[function.filter(|&it| is_interpreted(profile, it))?].definition?.file,
        )
    };
    let is_outermost = |&call: &CallId| {
        tree.name(call) == "<module>" && tree.ancestry(call).skip(1).all(|it| file(it).is_none())
    };
    let calls = tree.calls.entries().map(|it| it.0);
    let scripts =
        std::collections::BTreeSet::from_iter(calls.filter(is_outermost).filter_map(file));
    move |call| Some(profile.files[file(call).filter(|it| !scripts.contains(it))?].name().into())
}

/// The innermost interpreted function at or above a context.
pub fn interpreted_caller(analysis: &Analysis, context: ContextId) -> Option<CallId> {
    let tree = &analysis.tree;
    tree.ancestry(tree.of_context[context]).find(|&call| {
        tree.names[tree.calls[call].name]
            .function
            .is_some_and(|it| is_interpreted(analysis.profile, it))
    })
}

/// For each context, whether an interpreted function is above it, and whether one is below.
pub fn around(profile: &Profile) -> Table<ContextId, [bool; 2]> {
    let tree = &profile.tree;
    let is =
        |id: ContextId| tree[id].scope.function().is_some_and(|it| is_interpreted(profile, it));
    let mut around = Table::from(vec![[false; 2]; tree.len()]);
    let children = || tree.entries().filter_map(|(id, context)| Some((id, context.parent?)));
    for (id, parent) in children() {
        around[id][0] = around[parent][0] || is(parent);
    }
    for (id, parent) in children().rev() {
        around[parent][1] |= around[id][1] || is(id);
    }
    around
}
