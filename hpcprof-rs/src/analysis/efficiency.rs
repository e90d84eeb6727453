//! The efficiencies of the POP model, over all working threads of all ranks.

use super::teams::Team;
use serde::Serialize;

/// Each from 0 to 1, with `parallel = load_balance × communication`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Efficiency {
    /// The mean thread's useful time over the elapsed time.
    pub parallel: f64,
    /// The mean thread's useful time over the busiest thread's.
    pub load_balance: f64,
    /// The busiest thread's useful time over the elapsed time.
    pub communication: f64,
    /// The two factors of `load_balance`: between the ranks' busiest threads, and within ranks.
    pub rank_balance: f64,
    pub thread_balance: f64,
    /// The two factors of `communication`, where waiting can be told from transfer: what would be
    /// left of it on an ideal network, and the elapsed time there over the real one.
    pub serialisation: Option<f64>,
    pub transfer: Option<f64>,
}

impl Efficiency {
    pub fn new(teams: &[Team]) -> Self {
        let teams = Vec::from_iter(teams.iter().filter(|team| team.known_lanes().next().is_some()));
        let lanes = teams.iter().map(|team| team.known_lanes().count() as f64).sum::<f64>();
        let useful: f64 =
            teams.iter().flat_map(|team| team.known_lanes()).map(|it| it.time.useful()).sum();
        let if_even: f64 =
            teams.iter().map(|it| it.most_useful() * it.known_lanes().count() as f64).sum();
        let most = teams.iter().map(|team| team.most_useful()).fold(0.0, f64::max);
        let elapsed = teams.iter().map(|team| team.elapsed).fold(0.0, f64::max);
        // Where nothing was measured, nothing was lost.
        let share = |part: f64, whole: f64| if whole > 0.0 { (part / whole).min(1.0) } else { 1.0 };
        let (load_balance, communication) = (share(useful, most * lanes), share(most, elapsed));
        let ideal = teams.iter().try_fold(most, |longest: f64, team| {
            Some(longest.max(team.elapsed - team.transfer()?))
        });
        Self {
            serialisation: ideal.map(|ideal| share(most, ideal)),
            transfer: ideal.map(|ideal| share(ideal, elapsed)),
            parallel: load_balance * communication,
            load_balance,
            communication,
            rank_balance: share(if_even, most * lanes),
            thread_balance: share(useful, if_even),
        }
    }
}
