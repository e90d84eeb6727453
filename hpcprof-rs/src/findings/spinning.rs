//! Threads use their processors to wait for one another, in a runtime of any kind.

use super::{Evidence, Finding, OF_THREADS, explain};
use crate::analysis::calls::CallId;
use crate::analysis::folding::Activity;
use crate::analysis::phrases::{duration, percent};
use crate::analysis::teams::Lane;
use crate::analysis::{ratio, seconds};
use crate::model::MetricId;
use anyhow::Result;

pub fn find(evidence: &Evidence, earlier: &[Finding]) -> Result<Vec<Finding>> {
    let analysis = evidence.analysis;
    let waits = evidence.costs_of(&analysis.cpu, Activity::Wait);
    let stake = seconds(waits.total().amount);
    let of_threads = earlier.iter().filter(|it| OF_THREADS.contains(&it.kind));
    let idlest =
        analysis.teams.iter().max_by(|a, b| a.time.thread_waits.total_cmp(&b.time.thread_waits));
    let Some(team) = idlest.filter(|_| evidence.matters(stake) && !explain(of_threads, stake))
    else {
        return Ok(Vec::new());
    };
    let call = waits.hottest(CallId::ROOT);
    let share = ratio(seconds(waits.own(call).amount), stake);
    let mut sentence = format!(
        "Threads spin for {} while they wait, {} of it in {}",
        duration(stake),
        percent(share),
        analysis.describe(call)
    );
    let most = |time: fn(&Lane) -> f64| {
        team.lanes
            .iter()
            .filter(|it| !it.threads.is_empty())
            .max_by(|a, b| time(a).total_cmp(&time(b)))
    };
    if let Some((waiter, worker)) = most(|it| it.time.thread_waits).zip(most(|it| it.time.useful()))
        && waiter.time.thread_waits > 2.0 * worker.time.thread_waits
    {
        let cpu = analysis.thread_values(&worker.threads, MetricId::CPU)?;
        let busiest = evidence.costs_of(&cpu, Activity::Compute).hottest(CallId::ROOT);
        let [(kind, waiter), (_, worker)] =
            [waiter, worker].map(|it| analysis.peer_name(team, it.threads[0]));
        let (noun, rank) =
            (kind.noun(), team.rank.map_or(String::new(), |it| format!(" of rank {it}")));
        sentence += &format!(
            "; {noun} {waiter}{rank} waits most, and {noun} {worker} has the most work, chiefly in {}",
            analysis.describe(busiest)
        );
    }
    Ok(vec![evidence.finding("spinning", stake, call, sentence)])
}
