//! Much of the time goes to communication, for no one reason or in no one place.

use super::{Evidence, Finding, explain};
use crate::analysis::calls::{CallId, NameId};
use crate::analysis::phrases::{bytes, duration, percent, roughly};
use crate::analysis::{ratio, seconds};
use crate::model::Role;
use anyhow::Result;
use std::collections::BTreeMap;

/// The POP model calls an efficiency poor once so much is lost.
const POOR_SHARE: f64 = 0.2;

/// Those that give a reason for time in communication.
const REASONS: [&str; 7] = [
    super::hidden_accesses::KIND,
    super::rank_imbalance::KIND,
    super::late_ranks::KIND,
    super::oversubscription::KIND,
    super::large_transfers::KIND,
    super::lopsided_communication::KIND,
    super::small_messages::KIND,
];

pub fn find(evidence: &Evidence, earlier: &[Finding]) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    // A runtime's progress thread polls for as long as it lives, with no caller in the program.
    let is_called = |call: CallId| tree.ancestry(call).nth(1).is_some();
    let time = evidence.communication(Role::CpuTime)?;
    let calls =
        Vec::from_iter(tree.calls.ids().filter(|&it| time.own(it).amount > 0 && is_called(it)));
    let stake = seconds(calls.iter().map(|&call| time.own(call).amount).sum());
    let reasons = earlier.iter().filter(|it| REASONS.contains(&it.kind));
    if !evidence.matters(stake)
        || evidence.share_of_run(stake) < POOR_SHARE
        || explain(reasons, stake)
    {
        return Ok(Vec::new());
    }
    let mut functions = BTreeMap::<NameId, u64>::new();
    calls.iter().for_each(|&call| {
        *functions.entry(tree.calls[call].name).or_default() += time.own(call).amount
    });
    let Some((&name, &ns)) = functions.iter().max_by_key(|it| it.1) else { return Ok(Vec::new()) };
    let such = || tree.calls.ids().filter(|&call| tree.calls[call].name == name);
    let call = such().max_by_key(|&call| time.own(call).amount).unwrap_or(CallId::ROOT);

    let mut sentence = format!("Communication takes {}", duration(stake));
    if analysis.teams.iter().all(|team| team.waiting.is_some()) {
        let [waiting, all] =
            [Role::RankWait, Role::ElapsedTime].map(|it| evidence.communication(it));
        let share = ratio(waiting?.total().amount as f64, all?.total().amount as f64).min(1.0);
        sentence += &format!(", {} of it waiting for late ranks", percent(share));
    }
    sentence += &format!("; {} has {}", tree.names[name].text, duration(seconds(ns)));
    let [number, volume] = [Role::CommunicationCalls, Role::CommunicationBytes].map(|role| {
        evidence
            .communication(role)
            .map(|costs| such().map(|call| costs.own(call).amount).sum::<u64>())
    });
    if let (number @ 1.., volume) = (number?, volume?) {
        let size = if volume > 0 {
            format!(" of {} on average", bytes(volume / number))
        } else {
            String::new()
        };
        sentence += &format!(" in about {} calls{size}", roughly(number as f64));
    }
    sentence += &format!(", most at {}{}", analysis.describe(call), evidence.phase(call));
    Ok(vec![evidence.finding("communication-bound", stake, call, sentence)])
}
