//! From claims to verdicts, with their ranks and evidence.

use super::causes::Claim;
use super::metrics::Compared;
use super::paths::{PathId, Step};
use super::statistics::Interval;
use super::timings::{Breakdown, Measured, Timings};
use crate::analysis::folding::Activity;
use crate::analysis::phrases::{duration, figure, percent};
use crate::analysis::ratio;
use crate::model::Table;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Work that is new or slower or, with a negative change, gone or faster.
    Cause,
    /// Waiting for work elsewhere.
    Symptom,
    Same,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub verdict: Verdict,
    /// From the root.
    pub path: Vec<String>,
    /// `cg.c:88`
    pub place: Option<String>,
    /// A run's seconds, summed over ranks and threads.
    pub base_seconds: f64,
    pub new_seconds: f64,
    #[serde(flatten)]
    pub interval: Interval,
    /// The ranks on which it happens, if those are not all.
    pub ranks: Option<Vec<u32>>,
    pub evidence: Vec<String>,
    /// How many frames at the end of the path are a runtime's own.
    #[serde(skip)]
    pub inner_frames: usize,
    /// An index into the comparison's `calls`.
    #[serde(skip)]
    pub call: usize,
}

/// Whose seconds a change gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whose {
    Everyone,
    /// Everyone's, but they are all in helper threads, which seldom hold up the run.
    Helpers,
    BusiestThreads,
    /// The busiest rank's, since the others' went the other way.
    BusiestRank,
}

/// A change before it is put in words.
pub struct RatedChange {
    pub verdict: Verdict,
    pub claim: Claim,
    pub measured: Measured,
    /// The positions of the teams in which it happens, if those are not all.
    pub teams: Option<Vec<usize>>,
    pub whose: Whose,
    /// For a runtime that changed by itself: its own frames that lead to the change.
    pub inside: Option<Vec<String>>,
    /// If those frames took their time from the rest of the call: the whole call's change.
    pub displaces: Option<f64>,
    pub breakdown: Breakdown,
    pub main_part: Option<String>,
}

/// The share of a change from which a part of it is named.
pub const NOTABLE: f64 = 0.25;
/// Clearly more than half.
const MOST: f64 = 0.55;
/// Code that had less than this share of its present time is new.
const NEW: f64 = 0.02;

/// Says so where a cause does what a neighbour did before, since only the difference is a loss.
pub fn note_replacements(changes: &mut [Change]) {
    let is_cause = |it: &Change| it.verdict == Verdict::Cause;
    for index in 0..changes.len() {
        let cause = &changes[index];
        if !is_cause(cause) || cause.interval.delta_seconds < 0.0 {
            continue;
        }
        let replaced = changes.iter().filter(|it| is_cause(it)).find_map(|old| {
            let mut differing = old.path.iter().zip(&cause.path).filter(|(old, new)| old != new);
            let (name, _) = differing.next().filter(|_| differing.next().is_none())?;
            let gone =
                old.path.len() == cause.path.len() && old.new_seconds <= NEW * old.base_seconds;
            gone.then(|| format!("in place of {name}, which took {}", duration(old.base_seconds)))
        });
        changes[index].evidence.extend(replaced);
    }
}

/// The callee that has most of a change that its caller is charged with.
fn main_part(timings: &Timings, claim: &Claim, delta: f64) -> Option<String> {
    let (paths, mut parts) = (&timings.runs.paths, BTreeMap::<_, f64>::new());
    for &leaf in claim.leaves.iter().filter(|&&leaf| !timings.may_wait(leaf)) {
        let call = paths.call(timings.leading_path(&[leaf], claim.sign));
        *parts.entry(&paths.all[call].step).or_default() += timings.sum([leaf]).delta() / delta;
    }
    let (step, share) = parts.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let Step::Call(name, _) = step else { return None };
    (share > MOST && *step != paths.all[claim.path].step).then(|| name.clone())
}

impl RatedChange {
    pub fn new(verdict: Verdict, timings: &Timings, claim: Claim) -> Self {
        let (measured, breakdown) =
            (timings.measure(&claim.leaves), timings.breakdown(&claim.leaves));
        Self {
            main_part: main_part(timings, &claim, measured.series.delta()),
            verdict,
            claim,
            measured,
            teams: None,
            whose: Whose::Everyone,
            inside: None,
            displaces: None,
            breakdown,
        }
    }

    pub fn delta(&self) -> f64 {
        self.measured.series.delta()
    }

    pub fn into_change(
        self,
        timings: &Timings,
        metrics: &[Compared],
        call_of: &Table<PathId, usize>,
    ) -> Change {
        let paths = &timings.runs.paths;
        let (base_seconds, new_seconds) = self.measured.series.means();
        let teams = &timings.runs.new[0].analysis.teams;
        let inside = self.inside.clone().unwrap_or_default();
        let inner_frames = inside.len();
        let names = [paths.names(self.claim.path), inside].concat();
        Change {
            verdict: self.verdict,
            inner_frames,
            call: call_of[self.claim.path],
            path: if names.is_empty() { vec!["[program]".into()] } else { names },
            place: paths.all[self.claim.path].place.clone(),
            base_seconds,
            new_seconds,
            interval: self.measured.series.interval(self.measured.noise.period),
            ranks: self
                .teams
                .as_ref()
                .filter(|_| self.verdict != Verdict::Same)
                .map(|it| it.iter().filter_map(|&team| teams[team].rank).collect()),
            evidence: match self.verdict {
                Verdict::Same => Vec::new(),
                Verdict::Cause | Verdict::Symptom => self.evidence(timings, metrics, call_of),
            },
        }
    }

    fn evidence(
        &self,
        timings: &Timings,
        metrics: &[Compared],
        call_of: &Table<PathId, usize>,
    ) -> Vec<String> {
        let leaves = &self.claim.leaves;
        let calls = timings.calls(leaves);
        let longer = if self.claim.sign > 0.0 { "longer" } else { "less" };
        // A call that has next to none of the change does not explain it, whatever its counts did.
        let (waits, work): (Vec<_>, Vec<_>) = leaves.iter().partition(|&&it| timings.may_wait(it));
        let [in_waits, in_work] =
            [&waits, &work].map(|it| timings.sum(it.iter().copied()).delta().abs());
        let counted = if in_waits < NOTABLE * in_work { Vec::new() } else { timings.calls(&waits) };
        let counts = timings.traffic.changes_in(&counted);
        let mut evidence: Vec<_> = counts.iter().map(|change| change.describe()).collect();
        let overall = timings.traffic.changes().into_iter().filter(|change| {
            let here = counts.iter().find(|it| it.function == change.function);
            self.claim.sign > 0.0
                && change.has_same_bytes()
                && here.is_some_and(|it| !it.has_same_bytes())
        });
        evidence.extend(overall.map(|change| format!("in all, {}", change.describe())));
        if counts.is_empty() && timings.traffic.is_counted(&counted) {
            evidence.push("the same calls and bytes".into());
        }

        let sign = self.claim.sign;
        let Breakdown { all, kernel, blocked, blame, locks } = self.breakdown;
        let share =
            |part| Some(ratio(sign * part, sign * all).min(1.0)).filter(|&it| it >= NOTABLE);
        evidence.extend(share(kernel).map(|it| format!("{} of it in the kernel", percent(it))));
        evidence.extend(share(blocked).map(|it| format!("{} of it blocked", percent(it))));
        evidence.extend(share(blame).map(|share| {
            format!(
                "other threads idle {} {longer} while it runs",
                duration(share * self.delta().abs())
            )
        }));

        let works = leaves
            .iter()
            .any(|&leaf| matches!(timings.activity(leaf), Activity::Compute | Activity::Lock));
        if works && evidence.is_empty() {
            let (base, new) = self.measured.series.means();
            evidence.push(match () {
                () if base <= NEW * new => "new work".into(),
                () if new <= NEW * base => "gone".into(),
                () => format!("takes {}× as long", figure(new / base)),
            });
        }
        evidence.extend(self.main_part.iter().map(|name| format!("mostly in {name}")));
        evidence.extend(share(locks).map(|it| format!("{} of it at locks", percent(it))));
        evidence.extend(metrics.iter().filter_map(|metric| match self.inside {
            Some(_) => None,
            None => metric.evidence(&calls, self.delta()),
        }));
        if self.inside.is_some() {
            let is_mpi = leaves.iter().any(|&leaf| timings.activity(leaf) == Activity::Mpi);
            let runtime = if is_mpi { "MPI" } else { "the runtime" };
            let how = if sign > 0.0 { "slower" } else { "faster" };
            let code = if sign > 0.0 { "runs more code" } else { "runs less code" };
            let words = match self.displaces {
                None => vec![format!("{runtime} itself got {how}")],
                Some(whole) => vec![
                    format!("{runtime} itself {code}"),
                    format!("the whole call changed by only {whole:+.2} s"),
                ],
            };
            evidence.splice(..0, words);
        }
        let evenly = if sign > 0.0 { "less evenly" } else { "more evenly" };
        evidence.extend(match self.whose {
            Whose::Everyone => None,
            Whose::Helpers => Some("in a helper thread".into()),
            Whose::BusiestThreads => {
                Some(format!("in the busiest thread only, as the work is shared {evenly}"))
            }
            Whose::BusiestRank => {
                Some(format!("work moved between ranks, which now share it {evenly}"))
            }
        });
        let paths = &timings.runs.paths;
        let is_it = |&call: &PathId| paths.all[call].step == paths.all[self.claim.path].step;
        let instances = calls.iter().filter_map(|&call| paths.ancestry(call).find(is_it));
        if let places @ 2.. = BTreeSet::from_iter(instances.map(|it| call_of[it])).len()
            && works
        {
            evidence.push(format!("summed over {places} paths to it"));
        }
        evidence
    }
}
