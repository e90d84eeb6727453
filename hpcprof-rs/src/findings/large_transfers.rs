//! Time goes to moving much data between ranks that come on time.

use super::evidence::MOST_SMALL_BYTES;
use super::{Evidence, Finding};
use crate::analysis::calls::CallId;
use crate::analysis::phrases::{bytes, duration};
use crate::analysis::{ratio, seconds};
use crate::model::{Cost, Role, Table};
use anyhow::Result;

pub const KIND: &str = "large-transfers";

/// These move what other calls have counted.
const COMPLETING: [&str; 3] = ["MPI_Wait", "MPI_Test", "MPI_Win_"];

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    if analysis.teams.iter().any(|team| team.waiting.is_none()) {
        return Ok(Vec::new());
    }
    let of = |role| evidence.communication(role);
    let (time, waiting, queued) = (of(Role::ElapsedTime)?, of(Role::RankWait)?, of(Role::CpuWait)?);
    let (calls, volume) = (of(Role::CommunicationCalls)?, of(Role::CommunicationBytes)?);
    // A barrier moves nothing, and nor does a thread that has no CPU.
    let moves = |&call: &CallId| {
        volume.own(call).amount > 0 || COMPLETING.iter().any(|it| tree.name(call).starts_with(it))
    };
    let own_transfer = |call: CallId| {
        let [time, waiting, queued] =
            [&time, &waiting, &queued].map(|it| it.own(call).amount as f64);
        let amount = ((time - waiting) * (1.0 - ratio(queued, time))) as u64;
        (tree.calls[call].context, Cost { amount, samples: 0 })
    };
    let transfers = tree.costs(tree.calls.ids().filter(moves).map(own_transfer));
    let transfer = |call| seconds(transfers.inclusive(call).amount);

    // One function often posts what another waits for, so a place is the innermost that has both.
    let (mut findings, mut is_told) =
        (Vec::new(), Table::<CallId, bool>::from(vec![false; tree.calls.len()]));
    for (id, call) in tree.calls.entries().rev() {
        let Some(parent) = call.parent else { continue };
        let (moved, stake) = (volume.inclusive(id).amount, transfer(id));
        let is_large = moved / calls.inclusive(id).amount.max(1) > MOST_SMALL_BYTES;
        if !is_told[id]
            && is_large
            && evidence.matters(stake)
            && evidence.bytes_explain(moved, stake)
        {
            let sentence = format!(
                "{} moves {}, and that transfer takes {} with no rank late",
                analysis.describe(id),
                bytes(moved),
                duration(stake),
            );
            findings.push(evidence.finding(KIND, stake, id, sentence));
            is_told[id] = true;
        }
        is_told[parent] |= is_told[id];
    }
    Ok(findings)
}
