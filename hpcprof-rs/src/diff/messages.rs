//! Exact counts of MPI calls, which no drift of the machine can blur.

use super::paths::PathId;
use super::runs::{Run, Runs, TimeScope};
use super::statistics::Series;
use crate::analysis::phrases::{bytes, count, figure};
use crate::analysis::ratio;
use crate::model::{CallSite, CallSiteId, Messages};
use anyhow::Result;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Counts that differ by less than this share are the same.
const SAME: f64 = 0.05;
/// Twice the messages may take more than twice the time, but not several times more.
const IN_PROPORTION: f64 = 3.0;
/// Each takes about a tenth of a millisecond, between the ranks of one node.
const NOTABLE_CALLS: f64 = 100.0;
const NOTABLE_BYTES: f64 = 1e6;
/// How often these are called depends on how long the caller had to wait.
const POLLS: [&str; 4] = ["MPI_Test", "MPI_Iprobe", "MPI_Improbe", "MPI_Win_test"];

/// An MPI function, and the name of the function that calls it.
type Site = (String, String);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Quantity {
    Calls,
    Bytes,
    /// The calls of one size class.
    Sized(u8),
}

type Amounts = BTreeMap<Quantity, Series>;

pub struct Traffic {
    amounts: BTreeMap<Site, Amounts>,
    /// The sites whose time each call holds.
    sites: BTreeMap<PathId, BTreeSet<Site>>,
}

/// One MPI function's counts, as means over the runs of each side.
#[derive(Debug, Serialize)]
pub struct CountChange {
    pub function: String,
    pub base_calls: f64,
    pub new_calls: f64,
    pub base_bytes: f64,
    pub new_bytes: f64,
    /// Whether the calls that came or went are of several sizes.
    #[serde(skip)]
    mixed: bool,
    /// Whether so many came or went that it could take any time.
    #[serde(skip)]
    pub is_notable: bool,
}

fn site(run: &Run, site: &CallSite) -> Site {
    let caller = site.caller.map(|caller| run.analysis.profile.functions[caller].name.clone());
    (site.function.clone(), caller.unwrap_or_default())
}

fn is_poll(function: &str) -> bool {
    POLLS.iter().any(|poll| function.starts_with(poll))
}

/// Where work is handed out on demand, counts differ between equal runs too.
fn changed(series: &Series) -> bool {
    series.growth().abs() > SAME && series.is_clear()
}

impl Traffic {
    pub fn new(runs: &Runs, among: TimeScope) -> Result<Self> {
        let table = runs.tabulate(|run| {
            let profile = run.analysis.profile;
            let mut sums = BTreeMap::<CallSiteId, Messages>::new();
            for &process in run.teams(among).iter().flat_map(|team| &team.processes) {
                for (id, messages) in profile.messages(process, run.analysis.selection)? {
                    *sums.entry(id).or_default() += &messages;
                }
            }
            let amounts = sums.into_iter().flat_map(|(id, sum)| {
                let sized =
                    sum.sizes.into_iter().map(|(class, calls)| (Quantity::Sized(class), calls));
                let amounts =
                    sized.chain([(Quantity::Calls, sum.calls), (Quantity::Bytes, sum.bytes)]);
                amounts.map(move |(what, amount)| {
                    ((site(run, &profile.call_sites[id]), what), amount as f64)
                })
            });
            Ok(amounts.collect())
        })?;
        let mut amounts = BTreeMap::<Site, Amounts>::new();
        for ((site, quantity), series) in table {
            amounts.entry(site).or_default().insert(quantity, series);
        }
        let mut sites = BTreeMap::<_, BTreeSet<_>>::new();
        for run in runs.all() {
            for counted in
                run.analysis.profile.call_sites.iter().filter(|site| !is_poll(&site.function))
            {
                let is_call =
                    |&&context: &&_| run.analysis.folding.activity(context).communicates();
                for &context in counted.sampled.iter().filter(is_call) {
                    sites.entry(run.path(context)).or_default().insert(site(run, counted));
                }
            }
        }
        Ok(Self { amounts, sites })
    }

    /// Each function's calls and bytes over some sites.
    fn by_function<'a>(&self, sites: impl Iterator<Item = &'a Site>) -> BTreeMap<&'a str, Amounts> {
        let mut sums = BTreeMap::<_, Amounts>::new();
        for site in BTreeSet::from_iter(sites) {
            for (&quantity, series) in self.amounts.get(site).into_iter().flatten() {
                let sum = sums.entry(&*site.0).or_default().entry(quantity);
                sum.and_modify(|sum| *sum = sum.plus(series)).or_insert_with(|| series.clone());
            }
        }
        sums
    }

    fn in_calls(&self, calls: &[PathId]) -> BTreeMap<&str, Amounts> {
        self.by_function(calls.iter().filter_map(|call| self.sites.get(call)).flatten())
    }

    /// Whether these calls' counts or bytes changed as their time did. A time that changed out of
    /// all proportion to them is waiting.
    pub fn explains(&self, calls: &[PathId], time: &Series) -> bool {
        let growth = |series: &Series| {
            let (base, new) = series.means();
            series.delta().abs() / base.min(new)
        };
        let functions = self.in_calls(calls);
        let mut totals =
            functions.values().flat_map(|it| [&it[&Quantity::Calls], &it[&Quantity::Bytes]]);
        totals.any(|it| {
            changed(it)
                && it.delta() * time.delta() > 0.0
                && growth(time) <= IN_PROPORTION * growth(it)
        })
    }

    pub fn is_counted(&self, calls: &[PathId]) -> bool {
        !self.in_calls(calls).is_empty()
    }

    pub fn changes_in(&self, calls: &[PathId]) -> Vec<CountChange> {
        changes(self.in_calls(calls))
    }

    pub fn changes(&self) -> Vec<CountChange> {
        changes(self.by_function(self.amounts.keys().filter(|site| !is_poll(&site.0))))
    }
}

fn changes(functions: BTreeMap<&str, Amounts>) -> Vec<CountChange> {
    let change = |(function, amounts): (&str, Amounts)| {
        let (calls, bytes) = (&amounts[&Quantity::Calls], &amounts[&Quantity::Bytes]);
        let classes = amounts.iter().filter(|(what, _)| matches!(what, Quantity::Sized(_)));
        let mixed = classes.filter(|(_, calls)| calls.delta() != 0.0).count() > 1;
        let ((base_calls, new_calls), (base_bytes, new_bytes)) = (calls.means(), bytes.means());
        let change = CountChange {
            function: function.into(),
            base_calls,
            new_calls,
            base_bytes,
            new_bytes,
            mixed,
            is_notable: calls.delta().abs() >= NOTABLE_CALLS
                || bytes.delta().abs() >= NOTABLE_BYTES,
        };
        (changed(calls) || changed(bytes)).then_some(change)
    };
    let mut changes = Vec::from_iter(functions.into_iter().filter_map(change));
    // A runtime's messages become MPI calls with headers, whose counts tell less than its own.
    changes.sort_by_key(|change| !change.has_same_bytes());
    changes
}

impl CountChange {
    pub fn has_same_bytes(&self) -> bool {
        self.base_bytes > 0.0 && (self.new_bytes / self.base_bytes - 1.0).abs() <= SAME
    }

    /// `102,400 more MPI_Get of 8 bytes`, `twice the MPI_Send calls for the same bytes`
    pub fn describe(&self) -> String {
        let (function, calls) = (&self.function, self.new_calls - self.base_calls);
        let moved = self.new_bytes - self.base_bytes;
        if self.has_same_bytes() {
            return format!(
                "{} the {function} calls for the same bytes",
                times(self.new_calls / self.base_calls)
            );
        }
        let more = |delta: f64| if delta > 0.0 { "more" } else { "fewer" };
        if calls.abs() <= SAME * self.base_calls {
            let amount = bytes(moved.abs().round() as u64);
            return format!(
                "{amount} {} in as many {function} calls",
                if moved > 0.0 { "more" } else { "less" }
            );
        }
        let size = ratio(moved * calls.signum(), calls.abs()).round() as u64;
        let of = if self.mixed { "averaging" } else { "of" };
        let size = if size > 0 { format!(" {of} {}", bytes(size)) } else { String::new() };
        format!("{} {} {function}{size}", count(calls.abs().round() as u64), more(calls))
    }
}

/// `twice`, `3.40×`
fn times(factor: f64) -> String {
    if (factor / 2.0 - 1.0).abs() <= SAME {
        "twice".into()
    } else {
        format!("{}×", figure(factor))
    }
}
