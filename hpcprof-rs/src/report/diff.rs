//! The text of `hpcprof-rs diff`.

use super::page::{Page, keep_end};
use crate::analysis::phrases::{duration, figure, percent, placed, plural, ranks};
use crate::analysis::ratio;
use crate::diff::{Change, Diff, Interval, MetricChange, Outcome, Scaling, ScalingKind, Side};
use crate::diff::{Verdict, amount, signed_amount};

/// How many of a path's last frames are shown.
const FRAMES: usize = 4;
/// The columns for a side's command, whose end tells the sides apart.
const LABEL: usize = 60;
const MOST_OF_A_VERDICT: usize = 6;
const MOST_UNCHANGED: usize = 3;
/// A run-wide factor is worth a line from this distance from 1 on.
const NOTABLE_FACTOR: f64 = 0.05;
/// A change below this share of the largest of its verdict is only counted.
const MINOR: f64 = 0.1;
/// A kind of time is named if it changed by this share of all the time.
const NOTABLE_KIND: f64 = 0.01;
const INDENT: &str = "         ";

pub fn write(page: &mut Page, diff: &Diff) {
    let (heading, answer) = verdict(diff);
    page.facts(&lead(heading), answer);
    let footnote = match &diff.scaling {
        Some(scaling) => losses(page, diff, scaling),
        None => verdicts(page, diff),
    };
    page.gap();
    for (heading, runs) in [("Base", &diff.base), ("New", &diff.new)] {
        page.facts(&lead(heading), side(runs).into_iter().chain([keep_end(&runs.label, LABEL)]));
    }
    circumstances(diff).into_iter().for_each(|(heading, facts)| page.facts(&lead(heading), facts));
    diff.notes.iter().for_each(|note| page.paragraph("       ! ", note));
    page.gap();
    page.paragraph("", &footnote);
}

fn lead(heading: &str) -> String {
    format!("{heading:<width$} ", width = INDENT.len() - 1)
}

/// The answer to whether the new runs are slower, under its heading.
pub fn verdict(diff: &Diff) -> (&'static str, Vec<String>) {
    let share = |seconds| signed_percent(diff.share(seconds));
    let Interval { delta_seconds, low, high } = diff.wall;
    let walls = [&diff.base, &diff.new].map(|side| duration(side.wall_seconds));
    let mut facts = vec![
        format!("wall {} → {}", walls[0], walls[1]),
        format!("{} ({} to {})", share(delta_seconds), share(low), share(high)),
    ];
    if let Some(scaling) = &diff.scaling {
        let kind = match scaling.kind {
            ScalingKind::Strong => "strong (--scaling weak if the problem grew)",
            ScalingKind::Weak => "weak",
        };
        let efficiency = format!("efficiency {:.2}", scaling.efficiency);
        let sizes =
            format!("{} → {}", diff.base.threads, plural(diff.new.threads as u64, "thread"));
        return ("Scaling", vec![efficiency, sizes, facts.remove(0), kind.into()]);
    }
    let cut = [("base", &diff.base), ("new", &diff.new)].into_iter().filter_map(|(name, side)| {
        let count = side.unfinished.len() as u64;
        (count > 0).then(|| format!("{} did not finish", plural(count, &format!("{name} run"))))
    });
    let heading = match diff.outcome {
        Outcome::Unfinished => {
            return ("Unknown", cut.chain(["no wall time to compare".into()]).collect());
        }
        Outcome::Slower => "Slower",
        _ if !diff.new.unfinished.is_empty() => "Unknown",
        Outcome::Faster => "Faster",
        Outcome::WithinNoise => {
            facts.push("within the noise".into());
            if diff.share(high.max(-low)) <= NOTABLE_FACTOR { "Same" } else { "Unclear" }
        }
    };
    facts.extend(cut);
    facts.extend(
        diff.balance.as_ref().map(|it| format!("load balance {:.2} → {:.2}", it.base, it.new)),
    );
    (heading, facts)
}

fn signed_percent(share: f64) -> String {
    format!("{}{}", if share <= -0.0005 { "-" } else { "+" }, percent(share.abs()))
}

/// What holds for the comparison as a whole, under headings. The verdict is the first.
pub fn facts(diff: &Diff) -> Vec<(&'static str, Vec<String>)> {
    let metrics = diff.metrics.iter().map(|change| {
        ("Metric", [metric_total(change)].into_iter().chain(metric_paths(change)).collect())
    });
    [verdict(diff)].into_iter().chain(circumstances(diff)).chain(metrics).collect()
}

fn circumstances(diff: &Diff) -> Vec<(&'static str, Vec<String>)> {
    let least = NOTABLE_KIND * diff.time.iter().map(|it| it.base_seconds).sum::<f64>();
    let kinds = diff.time.iter().map(|it| (it.kind, it.new_seconds - it.base_seconds));
    let kinds = kinds.filter(|(_, delta)| delta.abs() >= least.max(0.005));
    let speed = diff.speed_factor.filter(|it| (it - 1.0).abs() >= NOTABLE_FACTOR);
    let speed = speed.map(|factor| format!("most functions took about {factor:.2}× as long"));
    let mut facts: Vec<(_, Vec<_>)> = vec![
        ("Time", kinds.map(|(kind, delta)| format!("{kind} {} s", signed(delta))).collect()),
        ("Speed", speed.into_iter().collect()),
        ("Counts", diff.counts.iter().filter(|it| it.is_notable).map(|it| it.describe()).collect()),
    ];
    facts.retain(|(_, facts)| !facts.is_empty());
    facts
}

fn metric_total(MetricChange { metric, unit, base, new, .. }: &MetricChange) -> String {
    format!("{metric} {} → {}", amount(*base, unit), amount(*new, unit))
}

fn metric_paths(change: &MetricChange) -> impl Iterator<Item = String> {
    change.paths.iter().map(|it| {
        let path = placed(&last_frames(&it.path), it.place.as_deref());
        format!("{}  {path}", signed_amount(it.new - it.base, &change.unit))
    })
}

fn metrics(page: &mut Page, changes: &[MetricChange]) {
    for change in changes {
        page.paragraph(&lead("Metric"), &metric_total(change));
        metric_paths(change).for_each(|path| page.paragraph(INDENT, &path));
    }
}

pub fn evidence(change: &Change) -> Vec<String> {
    let only = change.ranks.as_ref().map(|some| format!("{} only", ranks(some)));
    let mut evidence = Vec::from_iter(change.evidence.iter().cloned().chain(only));
    if let (Some(first), (_, inner @ [_, ..])) = (evidence.first_mut(), frames(change)) {
        *first += &format!(", under {}", inner.join(" > "));
    }
    evidence
}

pub fn side(side: &Side) -> [String; 3] {
    let threads = plural(side.threads as u64, "thread");
    let size = if side.ranks > 1 { format!("{} ranks, {threads}", side.ranks) } else { threads };
    [plural(side.runs as u64, "run"), size, format!("{} wall", duration(side.wall_seconds))]
}

pub fn signed(seconds: f64) -> String {
    format!("{}{}", if seconds <= -0.005 { "-" } else { "+" }, figure(seconds.abs()))
}

fn interval(Interval { delta_seconds, low, high }: Interval) -> String {
    format!("{} s ({} to {})", signed(delta_seconds), signed(low), signed(high))
}

/// The program's part of the path, and the runtime's.
fn frames(change: &Change) -> (&[String], &[String]) {
    change.path.split_at(change.path.len() - change.inner_frames)
}

/// A bare address is shown only where it is the end of the path.
fn last_frames(path: &[String]) -> String {
    let is_told = |&index: &usize| index + 1 == path.len() || !path[index].contains("+0x");
    let mut shown = Vec::from_iter((0..path.len()).rev().filter(is_told).take(FRAMES));
    shown.reverse();
    let (mut text, mut next) = (String::new(), 0);
    for index in shown {
        text += match (text.is_empty(), index == next) {
            (true, true) => "",
            (true, false) => "… ",
            (false, true) => " > ",
            (false, false) => " > … ",
        };
        text += &path[index];
        next = index + 1;
    }
    text
}

pub fn context(change: &Change) -> String {
    placed(&last_frames(frames(change).0), change.place.as_deref())
}

/// Whether the runs vary too much to call a large change real, or to call it none.
fn is_unclear(change: &Change, diff: &Diff) -> bool {
    const OF_ITS_TIME: f64 = 0.15;
    const OF_THE_RUN: f64 = 0.05;
    let size = change.interval.delta_seconds.abs();
    size >= OF_ITS_TIME * change.base_seconds.max(change.new_seconds)
        && size >= OF_THE_RUN * diff.changes.iter().map(|it| it.base_seconds).sum::<f64>()
}

/// The changes that are worth a row, in order, each with its label.
pub fn listed(diff: &Diff) -> Vec<(&'static str, &Change)> {
    if diff.scaling.is_some() {
        let label = |change: &Change| match change.verdict {
            Verdict::Cause => "cause",
            Verdict::Symptom => "symptom",
            Verdict::Same => "noise",
        };
        let losses = diff.changes.iter().filter(|it| it.interval.delta_seconds > 0.0);
        return losses.map(|change| (label(change), change)).collect();
    }
    let size = |change: &Change| change.interval.delta_seconds.abs();
    let is_faster = |it: &Change| it.verdict == Verdict::Cause && it.interval.delta_seconds < 0.0;
    let mut rows = Vec::new();
    for group in
        diff.changes.chunk_by(|a, b| (a.verdict, is_faster(a)) == (b.verdict, is_faster(b)))
    {
        let verdict = group[0].verdict;
        if verdict == Verdict::Same {
            let label =
                |change| (if is_unclear(change, diff) { "Unclear" } else { "Same" }, change);
            let mut labelled = Vec::from_iter(group.iter().map(label));
            labelled.sort_by_key(|it| it.0 == "Same");
            rows.extend(labelled.into_iter().take(MOST_UNCHANGED));
            continue;
        }
        let label = match verdict {
            Verdict::Symptom => "Symptom",
            _ if is_faster(&group[0]) => "Faster",
            _ => "Cause",
        };
        let alike = diff.changes.iter().filter(|it| it.verdict == verdict);
        let least = MINOR * alike.map(size).fold(0.0, f64::max);
        let is_major = |it: &&Change| size(it) >= least || std::ptr::eq(*it, &diff.changes[0]);
        rows.extend(group.iter().take(MOST_OF_A_VERDICT).filter(is_major).map(|it| (label, it)));
    }
    rows
}

/// Returns the footnote.
fn verdicts(page: &mut Page, diff: &Diff) -> String {
    // Where the threads' time has no cause, a device's time may.
    let has_cause = diff.changes.iter().any(|change| change.verdict == Verdict::Cause);
    let leading = diff.metrics.partition_point(|it| !has_cause && it.unit == "seconds");
    metrics(page, &diff.metrics[..leading]);
    if !has_cause && leading == 0 && diff.outcome != Outcome::Unfinished {
        page.paragraph(INDENT, "No work changed by more than the noise.");
    }
    let rows = listed(diff);
    rows.iter().for_each(|(label, change)| entry(page, label, change));
    let is_real = |change: &&Change| change.verdict != Verdict::Same;
    let shown = rows.iter().map(|it| it.1).filter(is_real).count();
    let left_out = (diff.changes.iter().filter(is_real).count() - shown) as u64;
    metrics(page, &diff.metrics[leading..]);
    let more = match left_out {
        0 => String::new(),
        _ => format!(" --json has {}.", plural(left_out, "smaller change")),
    };
    format!("Seconds are per run, summed over ranks and threads, with 95% intervals.{more}")
}

/// Where room is short the place goes down to the evidence, to leave the room to the path.
fn entry(page: &mut Page, label: &str, change: &Change) {
    let time = interval(change.interval);
    let room = page.columns().saturating_sub(INDENT.len() + time.len() + 2);
    let (mut name, mut facts) = (context(change), evidence(change));
    if keep_end(&name, room) != name {
        name = keep_end(&last_frames(frames(change).0), room);
        if change.verdict != Verdict::Same {
            facts.splice(..0, change.place.clone());
        }
    }
    page.paragraph(&lead(label), &format!("{time}  {name}"));
    if !facts.is_empty() {
        page.facts(INDENT, facts);
    }
}

fn losses(page: &mut Page, diff: &Diff, scaling: &Scaling) -> String {
    let changes = listed(diff);
    if changes.is_empty() {
        return "Nothing took longer than ideal scaling allows.".into();
    }
    let mut rows = vec![["loss", "ideal", "new", "excess", ""].map(String::from).into()];
    rows.extend(changes.iter().map(|&(verdict, change)| {
        let loss = percent(ratio(change.interval.delta_seconds, scaling.new_seconds));
        vec![
            loss,
            figure(change.base_seconds),
            figure(change.new_seconds),
            interval(change.interval),
            verdict.into(),
        ]
    }));
    page.table(&rows, |index, width| {
        let Some(change) = index.checked_sub(1).map(|it| changes[it].1) else {
            return String::new();
        };
        let whole = context(change);
        if keep_end(&whole, width) == whole {
            whole
        } else {
            keep_end(&last_frames(frames(change).0), width)
        }
    });
    metrics(page, &diff.metrics);
    "Seconds are per run, summed over ranks and threads. A loss is the excess as a share of the new \
     runs' seconds. An OpenMP wait is listed both where it happens and at its cause."
        .into()
}
