//! Python threads wait for the one that holds the GIL.

use super::{Evidence, Finding};
use crate::analysis::calls::{CallId, NameId};
use crate::analysis::interpreted::{interpreted_caller, is_gil_wait};
use crate::analysis::phrases::{duration, percent, placed};
use crate::analysis::{ratio, seconds};
use crate::model::{Role, Values};
use anyhow::Result;
use std::collections::BTreeMap;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let blocked = analysis.values_for(Role::BlockedTime)?;
    let waits = blocked.iter().filter(|&(context, _)| is_gil_wait(analysis.profile, context));
    let (waits, blame) =
        (Values::from(Vec::from_iter(waits)), analysis.values_for(Role::GilBlame)?);
    // A brief wait is over before its path is read, but the holder's samples still count it.
    let stake = seconds(waits.total().amount.max(blame.total().amount));
    if !evidence.matters(stake) {
        return Ok(Vec::new());
    }
    // The Python function with the most of these values, and its share of them.
    let chief = |values: &Values| {
        let mut by_name = BTreeMap::<NameId, (u64, CallId)>::new();
        for (context, cost) in values.iter() {
            let Some(call) = interpreted_caller(analysis, context) else { continue };
            by_name.entry(tree.calls[call].name).or_insert((0, call)).0 += cost.amount;
        }
        let (amount, call) = by_name.into_values().max()?;
        let name = placed(tree.name(call), analysis.place(call).as_deref());
        Some((call, name, percent(ratio(amount as f64, values.total().amount as f64))))
    };
    // A holder takes no samples while it sleeps or waits for a CPU. Only sleep may be elsewhere.
    let [running, queued] =
        [&analysis.cpu, &analysis.values_for(Role::CpuWait)?].map(|it| it.total().amount as f64);
    let explained = seconds(blame.total().amount) * ratio(running + queued, running);
    let holder = chief(&blame).filter(|_| 2.0 * explained >= stake);
    let found = holder
        .map(|(call, name, share)| (call, format!("{share} of it while {name} holds it")))
        .or_else(|| {
            chief(&waits).map(|(call, name, share)| (call, format!("{share} of it in {name}")))
        });
    Ok(Vec::from_iter(found.map(|(call, place)| {
        let sentence = format!("Python threads wait {} for the GIL, {place}", duration(stake));
        evidence.finding("gil-contention", stake, call, sentence)
    })))
}
