//! Elapsed time, by whether threads ran, slept or waited for a CPU.

use super::calls::CallId;
use super::teams::Team;
use super::{Analysis, seconds};
use crate::model::{ContextId, Cost, Marker, Profile, Role, Scope, ThreadId, Values};
use anyhow::Result;
use serde::Serialize;

/// Seconds, summed over threads. The parts do not overlap.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Elapsed {
    /// In user mode.
    pub running: f64,
    pub kernel: f64,
    pub blocked: f64,
    pub waiting_for_cpu: f64,
}

impl Elapsed {
    /// `None` if the run did not measure it. `total` gives the nanoseconds of a role's metric.
    fn of(profile: &Profile, total: impl Fn(Role) -> Result<u64>) -> Result<Option<Self>> {
        if profile.metric_for(Role::BlockedTime).is_none() {
            return Ok(None);
        }
        let total = |role| total(role).map(seconds);
        let (blocked, waiting_for_cpu) = (total(Role::BlockedTime)?, total(Role::CpuWait)?);
        let on_cpu = (total(Role::ElapsedTime)? - blocked - waiting_for_cpu).max(0.0);
        let kernel = total(Role::KernelTime)?.min(on_cpu);
        Ok(Some(Self { running: on_cpu - kernel, kernel, blocked, waiting_for_cpu }))
    }

    /// Without the blocked time of idle threads, unless a thread is selected.
    pub fn of_selection(analysis: &Analysis) -> Result<Option<Self>> {
        Self::of(analysis.profile, |role| Ok(analysis.values_for(role)?.total().amount))
    }

    pub fn of_thread(profile: &Profile, thread: ThreadId) -> Result<Option<Self>> {
        let total = |metric| Ok(profile.thread_values(thread, metric)?.total().amount);
        Self::of(profile, |role| profile.metric_for(role).map_or(Ok(0), total))
    }

    /// Each part under the name that reports use.
    pub fn parts(&self) -> [(&'static str, f64); 4] {
        let Self { running, kernel, blocked, waiting_for_cpu } = *self;
        [
            ("running", running),
            ("kernel", kernel),
            ("blocked", blocked),
            ("waiting for a CPU", waiting_for_cpu),
        ]
    }

    pub fn total(&self) -> f64 {
        self.parts().iter().map(|(_, seconds)| seconds).sum()
    }
}

impl Analysis<'_> {
    /// Where these teams' working threads were blocked, but for a main thread that awaits the others.
    pub fn waits<'a>(&self, teams: impl Iterator<Item = &'a Team>) -> Result<Values> {
        let Some(metric) = self.profile.metric_for(Role::BlockedTime) else {
            return Ok(Values::default());
        };
        self.thread_values(&Vec::from_iter(teams.flat_map(Team::accompanied)), metric)
    }

    pub fn is_unplaced(&self, context: ContextId) -> bool {
        self.profile.tree[context].scope == Scope::Marker(Marker::Unsampled)
    }

    /// The seconds of such values that have no path.
    pub fn unplaced(&self, values: &Values) -> f64 {
        seconds(
            values.iter().filter(|it| self.is_unplaced(it.0)).map(|it| it.1).sum::<Cost>().amount,
        )
    }

    /// The call that has most of the working threads' blocked time, if one has a good part of it.
    pub fn longest_wait(&self) -> Result<Option<String>> {
        const GOOD_PART: u64 = 3;
        let waits = self.waits(self.teams.iter())?;
        let costs = self.tree.costs(waits.iter().filter(|it| !self.is_unplaced(it.0)));
        let call = costs.hottest(CallId::ROOT);
        let is_notable =
            call != CallId::ROOT && costs.own(call).amount > waits.total().amount / GOOD_PART;
        Ok(is_notable.then(|| self.describe(call)))
    }
}
