//! The top-down, bottom-up and flat views of one metric.

use super::calls::{CallId, CallTree, Costs, NameId};
use super::keys::ByKey;
use super::phrases::plural;
use super::spread::{Peer, PeerKind, Spread};
use super::{Analysis, rates, reported};
use crate::model::*;
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    TopDown,
    BottomUp,
    Flat,
}

#[derive(Debug, Serialize)]
pub struct View {
    pub order: Order,
    pub metric: String,
    #[serde(skip)]
    pub role: Role,
    /// `seconds`, `count`, `bytes`, or the name of any other unit.
    pub unit: String,
    /// For a metric that the rest of the report says nothing of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether each figure is the largest of its parts, rather than their sum.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub maxima: bool,
    pub caveat: Option<String>,
    pub total: f64,
    /// What the rows' spreads are over; `None` if the program works in one thread.
    pub spread_over: Option<PeerKind>,
    /// In preorder, the costliest sibling first.
    pub rows: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_key: Option<ByKey>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// From 0.
    pub depth: usize,
    pub name: String,
    /// `cg.c:88`
    pub place: Option<String>,
    pub module: Option<String>,
    pub inlined: bool,
    /// Whether no symbol covers it, so that its name is an address.
    #[serde(skip)]
    pub unnamed: bool,
    /// How deeply the function calls itself here; 1 if it does not.
    pub levels: u32,
    pub inclusive: f64,
    pub exclusive: f64,
    pub inclusive_spread: Option<Spread>,
    pub exclusive_spread: Option<Spread>,
    /// Such as `IPC`, from inclusive costs.
    pub rates: BTreeMap<String, f64>,
}

/// A row before it is measured.
struct Line {
    depth: usize,
    /// The call that it is named after.
    call: CallId,
    /// The calls whose inclusive costs it sums, none of them inside another.
    outermost: Vec<CallId>,
    /// The calls whose own costs it sums.
    own: Vec<CallId>,
}

impl Line {
    /// From calls in preorder. One inside another is recursion, and counts once.
    fn of_instances(tree: &CallTree, depth: usize, call: CallId, own: Vec<CallId>) -> Self {
        let mut outermost = own.clone();
        outermost.dedup_by(|later, kept| tree.encloses(*kept, *later));
        Self { depth, call, outermost, own }
    }

    fn inclusive(&self, costs: &Costs) -> u64 {
        costs.combine().all(self.outermost.iter().map(|&call| costs.inclusive(call).amount))
    }

    fn exclusive(&self, costs: &Costs) -> u64 {
        costs.combine().all(self.own.iter().map(|&call| costs.own(call).amount))
    }
}

impl View {
    /// Rows below `least`, a share of the total, are left out.
    pub fn new(
        analysis: &Analysis,
        tree: &CallTree,
        order: Order,
        metric: MetricId,
        least: f64,
    ) -> Result<Self> {
        let profile = analysis.profile;
        let described = &profile.metrics[metric];
        let Metric { unit, role, combine, .. } = *described;
        let costs = tree.combined_costs(&analysis.values(metric)?);
        let least = ((costs.total().amount as f64 * least) as u64).max(1);
        let lines = match order {
            Order::TopDown => top_down(profile, tree, &costs, least),
            Order::BottomUp => bottom_up(tree, &costs, least),
            Order::Flat => flat(tree, &costs, least),
        };
        let mut rows: Vec<_> =
            lines.iter().map(|line| row(profile, tree, line, &costs, unit)).collect();

        let (kind, peers) = analysis.peers();
        let mut spread_over = None;
        if peers.len() > 1 {
            let spreads = spreads(analysis, tree, &peers, metric, &lines)?;
            // What only a device's streams have, say, is not spread over the threads.
            if spreads.is_empty() || spreads.iter().any(|[inclusive, _]| inclusive.max > 0.0) {
                spread_over = Some(kind);
                for (row, spreads) in rows.iter_mut().zip(spreads) {
                    [row.inclusive_spread, row.exclusive_spread] = spreads.map(Some);
                }
            }
        }
        for rate in rates::available(profile).into_iter().chain(rates::parts_of(profile, metric)) {
            let part = tree.costs(analysis.values(rate.part)?.iter());
            let whole = tree.costs(analysis.values(rate.whole)?.iter());
            for (row, line) in rows.iter_mut().zip(&lines) {
                let value = rate.of(line.inclusive(&part), line.inclusive(&whole));
                row.rates.extend(value.map(|value| (rate.name.clone(), value)));
            }
        }
        let is_unexplained = matches!(role, Role::Other | Role::Blame);
        Ok(Self {
            order,
            metric: described.name.clone(),
            role,
            unit: if unit == Unit::Nanoseconds { "seconds" } else { described.unit_name() }.into(),
            description: Some(described.description.clone())
                .filter(|it| is_unexplained && !it.is_empty()),
            maxima: combine == Combine::Max,
            caveat: described.caveat.clone().or_else(|| idle_caveat(analysis, metric)),
            total: reported(costs.total().amount, unit),
            spread_over,
            rows,
            by_key: ByKey::new(analysis, metric, least)?,
        })
    }
}

pub fn idle_caveat(analysis: &Analysis, metric: MetricId) -> Option<String> {
    let (profile, selection) = (analysis.profile, analysis.selection);
    profile.idle_part_of(metric).filter(|_| selection.thread.is_none())?;
    let idle = profile.selected_threads(selection).filter(|&id| profile.thread(id).is_idle).count();
    (idle > 0).then(|| {
        format!("without the waits of {} (--idle-threads)", plural(idle as u64, "idle thread"))
    })
}

fn row(profile: &Profile, tree: &CallTree, line: &Line, costs: &Costs, unit: Unit) -> Row {
    let call = &tree.calls[line.call];
    let name = &tree.names[call.name];
    let agreed = |&other: &CallId| {
        tree.calls[other].name != call.name || tree.calls[other].location == call.location
    };
    let location = call.location.filter(|_| line.own.iter().all(agreed));
    Row {
        depth: line.depth,
        name: name.text.clone(),
        place: location.map(|location| profile.place(location)),
        module: name.function.and_then(|id| profile.module_of(id)).map(|it| it.name().into()),
        inlined: matches!(profile.tree[call.context].scope, Scope::Inlined(_)),
        unnamed: name
            .function
            .is_some_and(|it| profile.functions[it].kind == FunctionKind::Unnamed),
        levels: call.levels,
        inclusive: reported(line.inclusive(costs), unit),
        exclusive: reported(line.exclusive(costs), unit),
        inclusive_spread: None,
        exclusive_spread: None,
        rates: BTreeMap::new(),
    }
}

/// For each line, the spreads of its inclusive and its exclusive cost.
fn spreads(
    analysis: &Analysis,
    tree: &CallTree,
    peers: &[Peer],
    metric: MetricId,
    lines: &[Line],
) -> Result<Vec<[Spread; 2]>> {
    let Metric { unit, combine, .. } = analysis.profile.metrics[metric];
    let of_peer = |peer: &Peer| -> Result<Vec<_>> {
        // A peer's amount goes by the number of the member that has most of it.
        let mut sums = vec![[(0, 0, peer.members[0].number); 2]; lines.len()];
        for member in &peer.members {
            let costs = tree.combined_costs(&analysis.member_values(member, metric)?);
            let amounts = lines.iter().flat_map(|it| [it.inclusive(&costs), it.exclusive(&costs)]);
            for ((sum, most, number), amount) in sums.as_flattened_mut().iter_mut().zip(amounts) {
                *sum = combine.of(*sum, amount);
                if amount > *most {
                    (*most, *number) = (amount, member.number);
                }
            }
        }
        let spread = |(sum, _, number)| Spread::of_one(number, reported(sum, unit), peers.len());
        Ok(sums.into_iter().map(|both| both.map(spread)).collect())
    };
    let joined = peers.par_iter().map(of_peer).try_reduce_with(|left, right| {
        Ok(left.iter().zip(right).map(|(a, b)| [a[0].join(b[0]), a[1].join(b[1])]).collect())
    });
    joined.unwrap_or(Ok(Vec::new()))
}

fn top_down(profile: &Profile, tree: &CallTree, costs: &Costs, least: u64) -> Vec<Line> {
    let is_loop =
        |&call: &CallId| matches!(profile.tree[tree.calls[call].context].scope, Scope::Loop(_));
    let children = |parent, depth| {
        let costly = |&call: &CallId| costs.inclusive(call).amount >= least;
        let mut children: Vec<_> = tree.children(parent).filter(costly).collect();
        children.sort_by_key(|&call| (costs.inclusive(call).amount, Reverse(call)));
        children.into_iter().map(move |call| (call, depth))
    };
    let mut lines = Vec::new();
    let mut pending: Vec<_> = children(CallId::ROOT, 0).collect();
    while let Some((call, depth)) = pending.pop() {
        // The code in a function's loops is the function's own too.
        let (mut own, mut visited) = (vec![call], 0);
        while let Some(&outer) = own.get(visited) {
            own.extend(tree.children(outer).filter(is_loop));
            visited += 1;
        }
        lines.push(Line { depth, call, outermost: vec![call], own });
        pending.extend(children(call, depth + 1));
    }
    lines
}

/// Each function with all its calls, the one with the greatest own cost first.
fn functions(tree: &CallTree, costs: &Costs) -> Vec<Line> {
    let mut instances = BTreeMap::<NameId, Vec<CallId>>::new();
    for (id, call) in tree.calls.entries().skip(1).filter(|(id, _)| costs.inclusive(*id).amount > 0)
    {
        instances.entry(call.name).or_default().push(id);
    }
    let line = |calls: Vec<CallId>| Line::of_instances(tree, 0, calls[0], calls);
    let mut lines: Vec<_> = instances.into_values().map(line).collect();
    lines.sort_by_cached_key(|line| Reverse((line.exclusive(costs), line.inclusive(costs))));
    lines
}

fn flat(tree: &CallTree, costs: &Costs, least: u64) -> Vec<Line> {
    functions(tree, costs).into_iter().filter(|line| line.inclusive(costs) >= least).collect()
}

/// Under each function stand its callers, with the part of its costs that came through them.
fn bottom_up(tree: &CallTree, costs: &Costs, least: u64) -> Vec<Line> {
    let costly = |line: &Line| line.exclusive(costs) >= least;
    // Beside each line, the caller that each of its calls has been followed up to.
    let roots = functions(tree, costs).into_iter().filter(costly).rev();
    let mut pending: Vec<_> = roots.map(|line| (line.own.clone(), line)).collect();
    let mut lines = Vec::new();
    while let Some((reached, line)) = pending.pop() {
        let mut callers = BTreeMap::<NameId, (Vec<CallId>, Vec<CallId>)>::new();
        for (&call, reached) in line.own.iter().zip(reached) {
            if let Some(caller) = tree.ancestry(reached).nth(1) {
                let (callers, calls) = callers.entry(tree.calls[caller].name).or_default();
                callers.push(caller);
                calls.push(call);
            }
        }
        let above = callers.into_values().map(|(callers, calls)| {
            let line = Line::of_instances(tree, line.depth + 1, callers[0], calls);
            (callers, line)
        });
        let mut above: Vec<_> = above.filter(|(_, line)| costly(line)).collect();
        above.sort_by_cached_key(|(_, line)| line.exclusive(costs));
        pending.extend(above);
        lines.push(line);
    }
    lines
}
