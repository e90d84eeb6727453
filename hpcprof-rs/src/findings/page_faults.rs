//! Code spends its time in the kernel, touching pages that are not mapped yet.

use super::{Evidence, Finding};
use crate::analysis::calls::{CallId, NameId};
use crate::analysis::folding::Activity;
use crate::analysis::phrases::{duration, placed, roughly};
use crate::analysis::seconds;
use crate::model::{Role, Scope};
use anyhow::Result;
use std::collections::BTreeMap;

/// Kernel time beyond this for each fault has some other reason.
const MOST_SECONDS_A_FAULT: f64 = 200e-6;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let profile = analysis.profile;
    let values = analysis.values_for(Role::Faults)?;
    let [faults, kernel] =
        [&values, &evidence.kernel].map(|it| evidence.costs_of(it, Activity::Compute));
    let mut functions = BTreeMap::<NameId, Vec<CallId>>::new();
    for (id, call) in tree.calls.entries().filter(|&(id, _)| faults.own(id).amount > 0) {
        functions.entry(call.name).or_default().push(id);
    }
    let finding = |calls: Vec<CallId>| {
        let number = calls.iter().map(|&call| faults.own(call).amount as f64).sum::<f64>();
        let stake = seconds(calls.iter().map(|&call| kernel.own(call).amount).sum());
        if !evidence.matters(stake) || stake > number * MOST_SECONDS_A_FAULT {
            return None;
        }
        let call = calls.into_iter().max_by_key(|&call| faults.own(call).amount)?;
        let here = values.iter().filter(|&(context, _)| tree.of_context[context] == call);
        let (context, _) = here.max_by_key(|(_, cost)| cost.amount)?;
        let place = analysis.line_of_program(context).map(|location| profile.place(location));
        let mut around =
            profile.tree.ancestry(context).take_while(|&id| !profile.tree[id].scope.is_frame());
        let in_loop = !analysis.is_system(call)
            && around.any(|id| matches!(profile.tree[id].scope, Scope::Loop(_)));
        let sentence = format!(
            "{}{} takes an estimated {} page faults, which cost {} in the kernel",
            if in_loop { "A loop in " } else { "" },
            placed(&analysis.with_caller(call), place.as_deref()),
            roughly(number),
            duration(stake),
        );
        Some(Finding { place, ..evidence.finding("page-faults", stake, call, sentence) })
    };
    Ok(functions.into_values().filter_map(finding).collect())
}
