//! One metric by the executable or library whose code it was measured in.

use super::{Analysis, reported};
use crate::model::*;
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
pub struct Library {
    /// The file's name, or a frame in brackets for what belongs to no file.
    pub name: String,
    pub path: Option<String>,
    /// With all that its code calls.
    pub inclusive: f64,
    pub exclusive: f64,
    /// The part of `exclusive` in code that no symbol covers.
    pub unnamed: f64,
    /// Whether any of its code has a source line.
    pub has_lines: bool,
    /// The named function through which it was entered for most of `exclusive`.
    pub entry: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Module(ModuleId),
    Frame(Scope),
}

#[derive(Default)]
struct Sums {
    inclusive: u64,
    exclusive: u64,
    unnamed: u64,
    has_lines: bool,
    entries: BTreeMap<FunctionId, u64>,
    /// The end of the last subtree counted, since a library may be entered again inside it.
    counted_to: u32,
    /// One of its contexts.
    context: Option<ContextId>,
}

/// A frame without a file, such as a kind of memory, only qualifies the code above it.
fn owner(profile: &Profile, scope: Scope, above: Option<Owner>) -> Option<Owner> {
    let is_generated = |marker: Marker| {
        marker.words(profile) == libsampler::profile::Marker::GeneratedCode.describe()
    };
    match scope {
        Scope::Marker(marker) if is_generated(marker) => Some(Owner::Frame(scope)),
        Scope::Function(id) | Scope::Inlined(id) => {
            let module = profile.functions[id].module.map(Owner::Module);
            module.or(above).or(Some(Owner::Frame(scope)))
        }
        Scope::Marker(_) | Scope::Partial(_) => above.or(Some(Owner::Frame(scope))),
        _ => above,
    }
}

/// The one with the greatest cost of its own comes first.
pub fn libraries(analysis: &Analysis, metric: MetricId) -> Result<Vec<Library>> {
    let profile = analysis.profile;
    let totals = profile.totals(metric, analysis.selection)?;
    let add = |sum: &mut u64, cost: Cost| *sum = totals.combine.of(*sum, cost.amount);
    let mut sums = BTreeMap::<Owner, Sums>::new();
    // Each context's owner, and the first named function since the path entered that.
    let mut trails = Table::<ContextId, (Option<Owner>, Option<FunctionId>)>::default();
    for (id, context) in profile.tree.entries() {
        let (above, entry) = context.parent.map_or((None, None), |parent| trails[parent]);
        let owner = owner(profile, context.scope, above);
        let is_named = |it: &FunctionId| profile.functions[*it].kind != FunctionKind::Unnamed;
        let entry = entry.filter(|_| owner == above).or(context.scope.function().filter(is_named));
        trails.push((owner, entry));
        let Some(owner) = owner.filter(|_| totals.inclusive[id].amount > 0) else { continue };
        let sums = sums.entry(owner).or_default();
        sums.context.get_or_insert(id);
        add(&mut sums.exclusive, totals.exclusive[id]);
        let function = profile.tree[profile.tree.frame(id)].scope.function();
        if function.is_some_and(|it| !is_named(&it)) {
            add(&mut sums.unnamed, totals.exclusive[id]);
        }
        sums.has_lines |= matches!(context.scope, Scope::Line(_))
            && function.is_some_and(|it| profile.functions[it].module.is_some());
        if let Some(entry) = entry {
            add(sums.entries.entry(entry).or_default(), totals.exclusive[id]);
        }
        if id.0 >= sums.counted_to {
            add(&mut sums.inclusive, totals.inclusive[id]);
            sums.counted_to = context.end.0;
        }
    }
    let unit = profile.metrics[metric].unit;
    let library = |(owner, sums): (Owner, Sums)| {
        let module = if let Owner::Module(id) = owner { Some(&profile.modules[id]) } else { None };
        let label = || profile.label(sums.context.unwrap_or(ContextId::ROOT));
        let is_library = module.is_some_and(|it| it.role == ModuleRole::Library);
        let entry = sums.entries.iter().max_by_key(|it| it.1);
        let entry = entry.filter(|(_, amount)| is_library && **amount > sums.exclusive / 2);
        Library {
            name: module.map_or_else(label, |it| it.name().into()),
            path: module.map(|it| it.path.clone()),
            inclusive: reported(sums.inclusive, unit),
            exclusive: reported(sums.exclusive, unit),
            unnamed: reported(sums.unnamed, unit),
            has_lines: sums.has_lines,
            entry: entry.map(|(&id, _)| profile.functions[id].name.clone()),
        }
    };
    let mut libraries = Vec::from_iter(sums.into_iter().map(library));
    libraries.sort_by(|a, b| {
        b.exclusive.total_cmp(&a.exclusive).then(b.inclusive.total_cmp(&a.inclusive))
    });
    Ok(libraries)
}
