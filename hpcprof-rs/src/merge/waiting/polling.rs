//! How much of a polled wait was waiting. It lasts from the first poll to the call that completes
//! something, and the thread may have worked in between.
//!
//! The timeline says what the thread did meanwhile, but blurs a wait that is not much longer than the
//! time between samples with the work around it. The polls' own time has no such blur, since all of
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
    idle_share: f64,
}

pub fn is_poll(site: &CallSite) -> bool {
    site.function.starts_with("MPI_Test") || site.function.ends_with("robe")
}

impl Polling {
    /// Takes in a part of the timeline that lies within a wait at `site`.
    pub fn add(&mut self, site: ContextId, idle: Option<Idle>, ns: f64) {
        let meanwhile = self.0.entry(site).or_default();
        meanwhile.all += ns;
        if let Some(idle) = idle.filter(|_| ns > 0.0) {
            *meanwhile.idle.entry(idle).or_default() += ns;
        }
    }

    /// `durations` are those of the waits, with the work in them.
    pub fn conclude(
        &mut self,
        profile: &Profile,
        thread: ThreadId,
        durations: &BTreeMap<Stop, f64>,
    ) -> Result<()> {
        if self.0.is_empty() {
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
        for (&site, meanwhile) in &mut self.0 {
            let whole = |idle: Idle| match idle {
                Idle::Call(counted) => site_at(counted)
                    .filter(|it| counted == site || is_poll(it))
                    .map(|it| it.sampled.iter().map(|&it| spent(it)).sum()),
                Idle::Asleep(context) => {
                    tree.ancestry(context).any(|it| callers.contains(&it)).then(|| spent(context))
                }
            };
            let part = |(&idle, ns): (&Idle, &f64)| Some(whole(idle)? * ns / seen[&idle]);
            let own: f64 = meanwhile.idle.iter().filter_map(part).sum();
            let by_polls = durations.get(&(thread, site)).map_or(0.0, |all| own / all.max(1.0));
            let by_timeline = match meanwhile.all {
                0.0 => 1.0,
                all => meanwhile.idle.values().sum::<f64>() / all,
            };
            meanwhile.idle_share = by_polls.max(by_timeline).min(1.0);
        }
        Ok(())
    }

    pub fn idle_share(&self, site: ContextId) -> f64 {
        self.0.get(&site).map_or(1.0, |it| it.idle_share)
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
