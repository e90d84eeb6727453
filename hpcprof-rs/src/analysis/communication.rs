//! The communication view: each call site's calls, bytes, time and ranks.

use super::folding::Activity;
use super::teams::Team;
use super::{Analysis, ratio, seconds};
use crate::model::*;
use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeMap;

/// Below this share of the time, a call that only samples saw is not worth a row.
const LEAST_UNCOUNTED_SHARE: f64 = 0.002;

#[derive(Debug, Serialize)]
pub struct Site {
    /// `MPI_Send`, or the entry point of another runtime.
    pub function: String,
    pub caller: Option<String>,
    /// `cg.c:88`
    pub place: Option<String>,
    /// For a call that a runtime makes, the program's call that samples most often found it under.
    pub under: Option<String>,
    /// `None` where only samples saw the call.
    pub counts: Option<Counted>,
    /// From samples, summed over ranks.
    pub seconds: f64,
    /// The part of that in which another rank had not come yet, where that is known.
    pub waiting_seconds: Option<f64>,
    /// Those that made the call, in order.
    pub ranks: Vec<u32>,
    /// Its costliest context, or if no sample saw it, the one that holds its counts.
    #[serde(skip)]
    pub context: ContextId,
}

#[derive(Debug, Serialize)]
pub struct Counted {
    /// Whether the calls came so fast that only some were looked at. Otherwise they are exact.
    pub estimated: bool,
    pub calls: u64,
    pub bytes: u64,
    /// The size of the median call: the mean of the calls within a factor of two of it.
    pub typical_bytes: u64,
    pub sizes: Vec<SizeClass>,
    /// The calls of each of the site's ranks.
    #[serde(skip)]
    pub calls_by_rank: Vec<u64>,
}

#[derive(Debug, Serialize)]
pub struct SizeClass {
    pub least_bytes: u64,
    pub most_bytes: u64,
    pub calls: u64,
}

/// The least and the most bytes of a size class.
fn bounds(class: u8) -> (u64, u64) {
    let most = u64::MAX.checked_shr(u64::BITS.saturating_sub(class.into())).unwrap_or(0);
    (most - most / 2, most)
}

pub fn typical_bytes(messages: &Messages) -> u64 {
    let mut passed = 0;
    let median = messages.sizes.iter().find(|&(_, calls)| {
        passed += calls;
        passed * 2 >= messages.calls
    });
    let Some((class, &calls)) = median else { return 0 };
    let mean = messages.bytes_by_size.get(class).map(|bytes| bytes / calls.max(1));
    let (least, most) = bounds(*class);
    mean.unwrap_or(messages.bytes / messages.calls.max(1)).clamp(least, most)
}

/// A counted site, or the context of a call that was only sampled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Counted(CallSiteId),
    Sampled(ContextId),
    /// A call that several sites make, which samples cannot tell apart: in Chapel, or without lines.
    Shared(ContextId),
}

#[derive(Default)]
struct Tally {
    messages: Messages,
    nanoseconds: u64,
    waiting_ns: u64,
    /// Each rank, and its calls.
    ranks: Vec<(u32, u64)>,
}

type Tallies = BTreeMap<Key, Tally>;

/// The costliest first.
pub fn sites(analysis: &Analysis) -> Result<Vec<Site>> {
    let profile = analysis.profile;
    let keys = keys(analysis);
    let of_team = |team: &Team| -> Result<Tallies> {
        let mut tallies = Tallies::new();
        for &process in &team.processes {
            for (site, messages) in profile.messages(process, analysis.selection)? {
                tallies.entry(Key::Counted(site)).or_default().messages += &messages;
            }
        }
        let cpu = profile.group_values(&team.processes, MetricId::CPU, analysis.selection)?;
        for (key, cost) in cpu.iter().filter_map(|(context, cost)| Some((keys[context]?, cost))) {
            tallies.entry(key).or_default().nanoseconds += cost.amount;
        }
        for metric in profile.metrics_for(Role::RankWait) {
            let waits = profile.group_values(&team.processes, metric, analysis.selection)?;
            for (key, cost) in waits.iter().filter_map(|(context, it)| Some((keys[context]?, it))) {
                tallies.entry(key).or_default().waiting_ns += cost.amount;
            }
        }
        share_out(analysis, team, &mut tallies)?;
        for tally in tallies.values_mut() {
            tally.ranks.extend(team.rank.map(|rank| (rank, tally.messages.calls)));
        }
        Ok(tallies)
    };
    let tallies =
        analysis.teams.par_iter().map(of_team).try_reduce(Tallies::new, |mut sum, more| {
            for (key, more) in more {
                let tally = sum.entry(key).or_default();
                tally.messages += &more.messages;
                tally.nanoseconds += more.nanoseconds;
                tally.waiting_ns += more.waiting_ns;
                tally.ranks.extend(more.ranks);
            }
            Ok(sum)
        })?;
    let mut sites: Vec<_> =
        tallies.iter().map(|(&key, tally)| site(analysis, key, tally)).collect();
    let least = LEAST_UNCOUNTED_SHARE * seconds(analysis.cpu.total().amount);
    // What nobody called is a runtime's progress thread or constructor.
    sites.retain(|site| site.counts.is_some() || site.caller.is_some() && site.seconds >= least);
    let calls = |site: &Site| site.counts.as_ref().map(|counts| counts.calls);
    sites.sort_by(|a, b| b.seconds.total_cmp(&a.seconds).then(calls(b).cmp(&calls(a))));
    Ok(sites)
}

/// Divides the time of each shared call among its sites, as their calls on that path are divided. No
/// such path leads through a wrapper of ours, so there all their calls count.
fn share_out(analysis: &Analysis, team: &Team, tallies: &mut Tallies) -> Result<()> {
    let profile = analysis.profile;
    let shared = tallies.split_off(&Key::Shared(ContextId::ROOT));
    let mut counted = Vec::new();
    for metric in profile.metrics_for(Role::CommunicationCalls).filter(|_| !shared.is_empty()) {
        counted.extend(profile.group_values(&team.processes, metric, analysis.selection)?.iter());
    }
    for (key, tally) in shared {
        let Key::Shared(call) = key else { continue };
        let within = counted.iter().filter(|it| (call..profile.tree[call].end).contains(&it.0));
        let mut parts =
            Vec::from_iter(within.filter_map(|it| Some((profile.site_at(it.0)?, it.1.amount))));
        if parts.is_empty() {
            let sites = profile.call_sites.entries().filter(|it| it.1.sampled.contains(&call));
            let calls = |site| Some((site, tallies.get(&Key::Counted(site))?.messages.calls));
            parts.extend(sites.filter_map(|it| calls(it.0)));
        }
        let all: u64 = parts.iter().map(|it| it.1).sum();
        if all == 0 {
            tallies.entry(Key::Sampled(call)).or_default().nanoseconds += tally.nanoseconds;
        }
        for (site, calls) in parts {
            let share = ratio(calls as f64, all as f64) * tally.nanoseconds as f64;
            tallies.entry(Key::Counted(site)).or_default().nanoseconds += share as u64;
        }
    }
    Ok(())
}

/// The site to which each context's time belongs, if that is communication.
fn keys(analysis: &Analysis) -> Table<ContextId, Option<Key>> {
    let (profile, tree) = (analysis.profile, &analysis.tree);
    let mut counted = Table::<ContextId, _>::from(vec![None; profile.tree.len()]);
    for (id, site) in profile.call_sites.entries() {
        let is_call = |&&context: &&ContextId| {
            let activity = analysis.folding.activity(context);
            activity.communicates() || activity == Activity::StartUp
        };
        for &context in site.sampled.iter().chain(&site.paths).filter(is_call) {
            let is_shared = counted[context].is_some_and(|it| it != Key::Counted(id));
            counted[context] =
                Some(if is_shared { Key::Shared(context) } else { Key::Counted(id) });
        }
    }
    let mut first_alike = FxHashMap::default();
    let mut keys = Table::default();
    for (id, context) in profile.tree.entries() {
        counted[id] = counted[id].or_else(|| counted[context.parent?]);
        let call = &tree.calls[tree.of_context[id]];
        let alike = (call.name, call.parent.map(|parent| tree.calls[parent].name), call.location);
        let activity = analysis.folding.activity(id);
        keys.push(match counted[id] {
            _ if !activity.communicates() && activity != Activity::StartUp => None,
            Some(key) => Some(key),
            None if activity == Activity::StartUp => None,
            None => Some(Key::Sampled(*first_alike.entry(alike).or_insert(id))),
        });
    }
    keys
}

fn site(analysis: &Analysis, key: Key, tally: &Tally) -> Site {
    let (profile, tree) = (analysis.profile, &analysis.tree);
    let (function, caller, location, under, counts) = match key {
        Key::Counted(id) => {
            let site = &profile.call_sites[id];
            let caller = site.caller.map(|caller| profile.functions[caller].name.clone());
            (
                site.function.clone(),
                caller,
                site.location,
                under(analysis, site),
                // A stretch of the run has no counts.
                Some(counted(tally)).filter(|counts| counts.calls > 0),
            )
        }
        Key::Sampled(context) | Key::Shared(context) => {
            let call = tree.of_context[context];
            let caller = tree.ancestry(call).nth(1).map(|caller| tree.name(caller).into());
            (tree.name(call).into(), caller, tree.calls[call].location, None, None)
        }
    };
    let context = match key {
        Key::Counted(id) => {
            let site = &profile.call_sites[id];
            costliest(analysis, site).or(site.leaves().next()).unwrap_or(site.counted)
        }
        Key::Sampled(context) | Key::Shared(context) => context,
    };
    Site {
        context,
        function,
        caller,
        place: location.map(|location| profile.place(location)),
        under,
        counts,
        seconds: seconds(tally.nanoseconds),
        waiting_seconds: (profile.metric_for(Role::RankWait))
            .map(|_| seconds(tally.waiting_ns.min(tally.nanoseconds))),
        ranks: tally.ranks.iter().map(|&(rank, _)| rank).collect(),
    }
}

fn costliest(analysis: &Analysis, site: &CallSite) -> Option<ContextId> {
    let cost =
        |&&context: &&ContextId| analysis.cpu.inclusive(&analysis.profile.tree, context).amount;
    site.paths.iter().chain(&site.sampled).max_by_key(cost).copied()
}

fn under(analysis: &Analysis, site: &CallSite) -> Option<String> {
    let context = costliest(analysis, site)?;
    let folded = analysis.folding.contexts[context].shown != context;
    folded.then(|| analysis.describe(analysis.tree.of_context[context]))
}

fn counted(Tally { messages, ranks, .. }: &Tally) -> Counted {
    let class = |(&class, &calls)| {
        let (least_bytes, most_bytes) = bounds(class);
        SizeClass { least_bytes, most_bytes, calls }
    };
    Counted {
        estimated: messages.is_estimate,
        calls: messages.calls,
        bytes: messages.bytes,
        typical_bytes: typical_bytes(messages),
        sizes: messages.sizes.iter().map(class).collect(),
        calls_by_rank: ranks.iter().map(|&(_, calls)| calls).collect(),
    }
}
