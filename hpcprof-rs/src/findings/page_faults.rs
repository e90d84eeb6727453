//! Code spends its time in the kernel, touching pages that are not mapped yet.

use super::{Evidence, Finding};
use crate::analysis::calls::{CallId, NameId};
use crate::analysis::folding::Activity;
use crate::analysis::phrases::{duration, placed, plural, roughly};
use crate::analysis::{Analysis, seconds};
use crate::model::{ContextId, Role, Scope, Values};
use anyhow::Result;
use std::collections::BTreeMap;

/// Clearing a huge page takes about this long. Kernel time beyond it has some other reason.
const MOST_SECONDS_A_FAULT: f64 = 200e-6;
/// One call, or one kind of memory, is named if it has this share of a function's faults.
const MOSTLY: f64 = 0.75;

/// What one frame has, by whichever path and line it was called.
#[derive(Clone, Copy, Default)]
struct Tally {
    faults: f64,
    shared: f64,
    kernel_ns: f64,
    cpu_ns: f64,
}

type Frames = BTreeMap<ContextId, Tally>;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let (faults, shared) =
        (analysis.values_for(Role::Faults)?, analysis.values_for(Role::SharedFaults)?);
    let mut functions = BTreeMap::<NameId, Frames>::new();
    let mut add = |values: &Values, field: fn(&mut Tally) -> &mut f64| {
        for (context, cost) in
            values.iter().filter(|it| analysis.folding.activity(it.0) == Activity::Compute)
        {
            let frames = functions.entry(tree.calls[tree.of_context[context]].name).or_default();
            let frame = analysis.profile.tree.frame(analysis.folding.contexts[context].shown);
            *field(frames.entry(frame).or_default()) += cost.amount as f64;
        }
    };
    add(&faults, |it| &mut it.faults);
    add(&shared, |it| &mut it.shared);
    add(&evidence.kernel, |it| &mut it.kernel_ns);
    add(&analysis.cpu, |it| &mut it.cpu_ns);
    Ok(functions.values().filter_map(|frames| finding(evidence, frames, &faults)).collect())
}

fn finding(evidence: &Evidence, frames: &Frames, faults: &Values) -> Option<Finding> {
    let (analysis, profile) = (evidence.analysis, evidence.analysis.profile);
    let faulting = || frames.iter().filter(|it| it.1.faults > 0.0);
    let all = faulting().fold(Tally::default(), |sum, (_, it)| Tally {
        faults: sum.faults + it.faults,
        shared: sum.shared + it.shared,
        kernel_ns: sum.kernel_ns + it.kernel_ns,
        cpu_ns: sum.cpu_ns + it.cpu_ns,
    });
    let (&frame, &most) = faulting().max_by(|a, b| a.1.faults.total_cmp(&b.1.faults))?;
    let is_one_call = most.faults >= MOSTLY * all.faults;
    let told = if is_one_call { most } else { all };
    let stake = seconds(told.kernel_ns as u64);
    if !evidence.matters(stake) || stake > told.faults * MOST_SECONDS_A_FAULT {
        return None;
    }

    let call = analysis.tree.of_context[frame];
    let here = faults.iter().filter(|it| (frame..profile.tree[frame].end).contains(&it.0));
    let (context, _) =
        here.filter(|it| analysis.tree.of_context[it.0] == call).max_by_key(|it| it.1.amount)?;
    let place = analysis.line_of_program(context).map(|location| profile.place(location));
    let mut around =
        profile.tree.ancestry(context).take_while(|&id| !profile.tree[id].scope.is_frame());
    let in_loop = !analysis.is_system(call)
        && around.any(|id| matches!(profile.tree[id].scope, Scope::Loop(_)));
    let subject = match is_one_call {
        true => {
            placed(&analysis.with_caller(call), place.as_deref())
                + &which_call(analysis, frames, frame, call).unwrap_or_default()
        }
        false => format!(
            "{}, under {},",
            analysis.tree.name(call),
            plural(faulting().count() as u64, "call")
        ),
    };
    let sentence = format!(
        "{}{subject} takes an estimated {} page faults{}, which cost {} in the kernel",
        if in_loop { "A loop in " } else { "" },
        roughly(told.faults),
        if told.shared >= MOSTLY * told.faults { " on a shared mapping" } else { "" },
        duration(stake),
    );
    Some(Finding { place, ..evidence.finding("page-faults", stake, call, sentence) })
}

/// The line that tells a frame from another of the same path, which the tree shows as one with it.
fn which_call(
    analysis: &Analysis,
    frames: &Frames,
    frame: ContextId,
    call: CallId,
) -> Option<String> {
    let (profile, tree) = (analysis.profile, &analysis.profile.tree);
    let twins =
        frames.iter().filter(|it| *it.0 != frame && analysis.tree.of_context[*it.0] == call);
    let (&twin, _) = twins.max_by(|a, b| a.1.cpu_ns.total_cmp(&b.1.cpu_ns))?;
    let parting = |own: ContextId, other: ContextId| {
        let apart = tree.ancestry(own).take_while(|&id| !(id..tree[id].end).contains(&other));
        let line = apart.filter(|&id| matches!(tree[id].scope, Scope::Line(_))).last()?;
        Some(profile.place(profile.location(line)?))
    };
    Some(format!(
        ", when called from {} and not from {},",
        parting(frame, twin)?,
        parting(twin, frame)?
    ))
}
