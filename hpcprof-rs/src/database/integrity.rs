//! Whether a summary from a file keeps the promises that the model makes.

use crate::model::*;

pub fn is_sound(profile: &Profile) -> bool {
    is_preorder(&profile.tree) && ids_exist(profile) && is_indexed(profile) && is_printable(profile)
}

fn is_preorder(tree: &Tree) -> bool {
    let mut open: Vec<ContextId> = Vec::new();
    let spans_all = tree.first().is_some_and(|root| root.end.index() == tree.len());
    spans_all
        && tree.entries().all(|(id, context)| {
            while open.pop_if(|outer| tree[*outer].end <= id).is_some() {}
            let parent = open.last().copied();
            open.push(id);
            context.parent == parent
                && (context.scope == Scope::Root) == parent.is_none()
                && context.end > id
                && parent.is_none_or(|parent| context.end <= tree[parent].end)
        })
}

fn ids_exist(profile: &Profile) -> bool {
    let has_line = |location: Location| profile.files.has(location.file);
    let has_function = |id| profile.functions.has(id);
    let scope_exists = |context: &Context| match context.scope {
        Scope::Function(id) | Scope::Inlined(id) => has_function(id),
        Scope::Loop(Loop::At(location)) | Scope::Line(location) => has_line(location),
        Scope::Marker(Marker::Other(id)) | Scope::Partial(id) => profile.labels.has(id),
        _ => true,
    };
    let function_exists = |function: &Function| {
        function.module.is_none_or(|id| profile.modules.has(id))
            && function.definition.is_none_or(has_line)
    };
    let site_exists = |site: &CallSite| {
        site.caller.is_none_or(has_function)
            && site.location.is_none_or(has_line)
            && site.leaves().chain(site.sampled.iter().copied()).all(|id| profile.tree.has(id))
    };
    profile.tree.iter().all(scope_exists)
        && profile.functions.iter().all(function_exists)
        && profile.call_sites.iter().all(site_exists)
        && profile.metric_for(Role::CpuTime) == Some(MetricId::CPU)
}

fn is_indexed(Profile { processes, files, details, .. }: &Profile) -> bool {
    let threads = processes.iter().map(|process| process.threads.len());
    !processes.is_empty()
        && processes.is_sorted_by_key(|process| (process.rank.is_none(), process.rank))
        && threads.eq(details.processes.iter().map(|index| index.threads.len()))
        && details.derived.as_ref().is_none_or(|derived| {
            let threads = processes.iter().map(|process| process.threads.len());
            threads.eq(derived.processes.iter().map(|process| process.threads.len()))
        })
        && files.len() == details.sources.len()
}

fn is_printable(profile: &Profile) -> bool {
    fn of_process(it: &Process) -> impl Iterator<Item = &String> {
        let Process { host, executable, arguments, notes, threads, .. } = it;
        let names = threads.iter().map(|thread| &thread.name);
        [host, executable].into_iter().chain(arguments).chain(notes).chain(names)
    }
    fn of_metric(it: &Metric) -> impl Iterator<Item = &String> {
        let optional = [&it.counted, &it.keys, &it.caveat].into_iter().flatten();
        [&it.name, &it.source, &it.description].into_iter().chain(optional)
    }
    (profile.warnings.iter().chain(&profile.notes).chain(profile.labels.iter()))
        .chain(profile.functions.iter().flat_map(|it| [&it.name, &it.full_name]))
        .chain(profile.modules.iter().flat_map(|it| it.build_id.iter().chain([&it.path])))
        .chain(profile.files.iter().map(|it| &it.path))
        .chain(profile.metrics.iter().flat_map(of_metric))
        .chain(profile.call_sites.iter().map(|it| &it.function))
        .chain(profile.processes.iter().flat_map(of_process))
        .all(|text| !text.contains(char::is_control))
}
