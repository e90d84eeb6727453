//! How much of a polled wait was waiting. It lasts from the first poll to the call that completes
//! something, and the thread may have worked in between.
//!
//! The timeline says what the thread did meanwhile, but blurs a wait that is not much longer than the
//! time between samples with the work around it. The polls' own time has no such blur, since nearly all of
//! it lies within those waits.

use super::Stop;
use crate::model::*;
use anyhow::Result;
use std::collections::BTreeMap;

/// Where a thread is when it does not work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Idle {
    /// In the calls of this site.
    Call(ContextId),
    Asleep(ContextId),
}

/// One thread's, by the site that ended its polling.
#[derive(Default)]
pub struct Polling(BTreeMap<ContextId, Meanwhile>);

#[derive(Default)]
struct Meanwhile {
    all: f64,
    idle: BTreeMap<Idle, f64>,
    /// The part of that in entries which do not reach beyond their wait.
    surely_idle: f64,
    /// The waits at the same site that no poll preceded.
    unpolled: f64,
    /// The idle share, by the time of the polls themselves.
    by_polls: f64,
}

pub fn is_poll(site: &CallSite) -> bool {
    site.function.starts_with("MPI_Test") || site.function.ends_with("robe")
}

/// Whether a thread fell asleep about as often as it polled.
fn sleeps_between(profile: &Profile, thread: ThreadId, polls: &[&CallSite]) -> Result<bool> {
    let mut calls = 0;
    for metric in profile.metrics_for(Role::CommunicationCalls) {
        let counts = profile.thread_values(thread, metric)?;
        calls +=
            polls.iter().map(|it| counts.inclusive(&profile.tree, it.counted).amount).sum::<u64>();
    }
    Ok(profile.thread(thread).usage.voluntary_switches > calls / 2)
}

impl Polling {
    /// Takes in the part of a timeline's entry that lies within a wait at `site`.
    pub fn add(&mut self, site: ContextId, idle: Option<Idle>, ns: f64, is_whole: bool) {
        let meanwhile = self.0.entry(site).or_default();
        meanwhile.all += ns;
        if let Some(idle) = idle.filter(|_| ns > 0.0) {
            *meanwhile.idle.entry(idle).or_default() += ns;
            meanwhile.surely_idle += if is_whole { ns } else { 0.0 };
        }
    }

    pub fn add_unpolled(&mut self, site: ContextId, ns: f64) {
        self.0.entry(site).or_default().unpolled += ns;
    }

    /// `durations` are those of the waits, with the work in them.
    pub fn conclude(
        &mut self,
        profile: &Profile,
        thread: ThreadId,
        durations: &BTreeMap<Stop, f64>,
    ) -> Result<()> {
        if self.0.values().all(|it| it.idle.is_empty()) {
            return Ok(());
        }
        let clock = profile.metric_for(Role::ElapsedTime).unwrap_or(MetricId::CPU);
        let (time, tree) = (profile.thread_values(thread, clock)?, &profile.tree);
        let spent = |context| time.inclusive(tree, context).amount as f64;
        let mut seen = BTreeMap::<Idle, f64>::new();
        for (&idle, ns) in self.0.values().flat_map(|it| &it.idle) {
            *seen.entry(idle).or_default() += ns;
        }
        let site_at = |counted| profile.site_at(counted).map(|id| &profile.call_sites[id]);
        let polls = Vec::from_iter(profile.call_sites.iter().filter(|it| is_poll(it)));
        let callers = polls.iter().flat_map(|it| &it.sampled).filter_map(|&it| tree[it].parent);
        let callers = Vec::from_iter(callers.map(|it| tree.frame(it)));
        let dozes = sleeps_between(profile, thread, &polls)?;
        for (&site, meanwhile) in &mut self.0 {
            let whole = |idle: Idle| match idle {
                Idle::Call(counted) => site_at(counted)
                    .filter(|it| counted == site || is_poll(it))
                    .map(|it| it.sampled.iter().map(|&it| spent(it)).sum()),
                Idle::Asleep(context) => {
                    let is_beside = tree.ancestry(context).any(|it| callers.contains(&it));
                    (dozes && is_beside).then(|| spent(context))
                }
            };
            let part = |(&idle, ns): (&Idle, &f64)| Some(whole(idle)? * ns / seen[&idle]);
            let own: f64 = meanwhile.idle.iter().filter_map(part).sum();
            let all = durations.get(&(thread, site)).map_or(0.0, |it| it - meanwhile.unpolled);
            let by_polls = if all > 0.0 { (own - meanwhile.unpolled) / all } else { 0.0 };
            meanwhile.by_polls = by_polls;
        }
        Ok(())
    }

    pub fn idle_share(&self, site: ContextId) -> f64 {
        let share = |it: &Meanwhile| (it.surely_idle / it.all).max(it.by_polls);
        self.0.get(&site).filter(|it| it.all > 0.0).map_or(1.0, share).min(1.0)
    }

    /// The time at each site during the waits that ended at this one.
    pub fn calls(&self, site: ContextId) -> impl Iterator<Item = (ContextId, f64)> + Clone {
        self.0.get(&site).into_iter().flat_map(|it| &it.idle).filter_map(
            |(idle, &ns)| match *idle {
                Idle::Call(site) => Some((site, ns)),
                Idle::Asleep(_) => None,
            },
        )
    }
}
