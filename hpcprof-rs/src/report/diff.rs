//! The text of `hpcprof-rs diff`.

use super::page::{Page, keep_end};
use crate::analysis::phrases::{duration, figure, percent, placed, plural, ranks};
use crate::analysis::ratio;
use crate::diff::{Change, Diff, Interval, Scaling, ScalingKind, Side, Verdict};

/// How many of a path's last frames are shown.
const FRAMES: usize = 4;
const MOST_OF_A_VERDICT: usize = 6;
const MOST_UNCHANGED: usize = 3;
/// A run-wide factor is worth a line from this distance from 1 on.
const NOTABLE_FACTOR: f64 = 0.05;
/// A change below this share of the largest of its verdict is only counted.
const MINOR: f64 = 0.1;
const INDENT: &str = "         ";

pub fn write(page: &mut Page, diff: &Diff) {
    page.facts("Base     ", side(&diff.base));
    page.facts("New      ", side(&diff.new));
    for (heading, facts) in facts(diff) {
        page.facts(&format!("{heading:<width$}", width = INDENT.len()), facts);
    }
    diff.notes.iter().for_each(|note| page.paragraph("       ! ", note));
    page.gap();
    match &diff.scaling {
        Some(scaling) => losses(page, diff, scaling),
        None => verdicts(page, diff),
    }
}

/// What holds for the comparison as a whole, under headings.
pub fn facts(diff: &Diff) -> Vec<(&'static str, Vec<String>)> {
    let share = 100.0 * ratio(diff.wall.delta_seconds, diff.base.wall_seconds);
    let wall = match diff.wall.low < diff.wall.high {
        true => interval(diff.wall),
        false => format!("{} s", signed(diff.wall.delta_seconds)),
    };
    let mut facts = vec![("Wall", vec![wall, format!("{:+}%", share.round() as i64)])];
    if let Some(factor) = diff.speed_factor.filter(|it| (it - 1.0).abs() >= NOTABLE_FACTOR) {
        let text = format!("code in general took {factor:.2}× as long");
        facts.push(("Speed", vec![text, "the changes below are beyond that".into()]));
    }
    if !diff.counts.is_empty() {
        facts.push(("Counts", diff.counts.iter().map(|change| change.describe()).collect()));
    }
    if let Some(scaling) = &diff.scaling {
        let kind = match scaling.kind {
            ScalingKind::Strong => "strong (--scaling weak if the problem grew)",
            ScalingKind::Weak => "weak",
        };
        facts.push(("Scaling", vec![format!("efficiency {:.2}", scaling.efficiency), kind.into()]));
    }
    facts
}

pub fn evidence(change: &Change) -> Vec<String> {
    let only = change.ranks.as_ref().map(|some| format!("{} only", ranks(some)));
    change.evidence.iter().cloned().chain(only).collect()
}

pub fn side(side: &Side) -> [String; 3] {
    let threads = plural(side.threads as u64, "thread");
    let size = if side.ranks > 1 { format!("{} ranks, {threads}", side.ranks) } else { threads };
    [plural(side.runs as u64, "run"), size, format!("{} wall", duration(side.wall_seconds))]
}

fn signed(seconds: f64) -> String {
    format!("{}{}", if seconds <= -0.005 { "-" } else { "+" }, figure(seconds.abs()))
}

fn interval(Interval { delta_seconds, low, high }: Interval) -> String {
    format!("{} s ({} to {})", signed(delta_seconds), signed(low), signed(high))
}

fn last_frames(change: &Change) -> String {
    let first = change.path.len().saturating_sub(FRAMES);
    format!("{}{}", if first > 0 { "… " } else { "" }, change.path[first..].join(" > "))
}

pub fn context(change: &Change) -> String {
    placed(&last_frames(change), change.place.as_deref())
}

/// Whether the runs vary too much to call a large change real, or to call it none.
fn is_unclear(change: &Change, diff: &Diff) -> bool {
    const OF_ITS_TIME: f64 = 0.15;
    const OF_THE_RUN: f64 = 0.05;
    let size = change.interval.delta_seconds.abs();
    size >= OF_ITS_TIME * change.base_seconds.max(change.new_seconds)
        && size >= OF_THE_RUN * diff.changes.iter().map(|it| it.base_seconds).sum::<f64>()
}

fn verdicts(page: &mut Page, diff: &Diff) {
    if diff.changes.iter().all(|change| change.verdict != Verdict::Cause) {
        page.line("No work changed by more than the noise.");
    }
    let size = |change: &Change| change.interval.delta_seconds.abs();
    let is_faster = |it: &Change| it.verdict == Verdict::Cause && it.interval.delta_seconds < 0.0;
    let mut left_out = 0;
    for group in
        diff.changes.chunk_by(|a, b| (a.verdict, is_faster(a)) == (b.verdict, is_faster(b)))
    {
        let verdict = group[0].verdict;
        if verdict == Verdict::Same {
            let (unclear, same): (Vec<_>, Vec<_>) =
                group.iter().partition(|it| is_unclear(it, diff));
            let labelled =
                unclear.iter().map(|it| ("Unclear", it)).chain(same.iter().map(|it| ("Same", it)));
            labelled.take(MOST_UNCHANGED).for_each(|(label, change)| entry(page, label, change));
            continue;
        }
        let label = match verdict {
            Verdict::Symptom => "Symptom",
            _ if is_faster(&group[0]) => "Faster",
            _ => "Cause",
        };
        let alike = diff.changes.iter().filter(|it| it.verdict == verdict);
        let least = MINOR * alike.map(size).fold(0.0, f64::max);
        for (index, change) in group.iter().enumerate() {
            match index < MOST_OF_A_VERDICT
                && (size(change) >= least || (index, label) == (0, "Cause"))
            {
                true => entry(page, label, change),
                false => left_out += 1,
            }
        }
    }
    page.gap();
    let more = match left_out {
        0 => String::new(),
        _ => format!(" --json has {}.", plural(left_out, "smaller change")),
    };
    page.paragraph(
        "",
        &format!("Seconds are per run, summed over ranks and threads, with 95% intervals.{more}"),
    );
}

/// Where room is short the place goes down to the evidence, to leave the room to the path.
fn entry(page: &mut Page, label: &str, change: &Change) {
    let lead = format!("{label:<width$}", width = INDENT.len());
    let time = interval(change.interval);
    let room = page.columns().saturating_sub(INDENT.len() + time.len() + 2);
    let (mut name, mut facts) = (context(change), evidence(change));
    if keep_end(&name, room) != name {
        name = keep_end(&last_frames(change), room);
        if change.verdict != Verdict::Same {
            facts.splice(..0, change.place.clone());
        }
    }
    page.paragraph(&lead, &format!("{time}  {name}"));
    if !facts.is_empty() {
        page.facts(INDENT, facts);
    }
}

fn losses(page: &mut Page, diff: &Diff, scaling: &Scaling) {
    let changes: Vec<_> =
        diff.changes.iter().filter(|it| it.interval.delta_seconds > 0.0).collect();
    if changes.is_empty() {
        return page.line("Nothing took longer than ideal scaling allows.");
    }
    let mut rows = vec![["loss", "ideal", "new", "excess", ""].map(String::from).into()];
    rows.extend(changes.iter().map(|change| {
        let verdict = match change.verdict {
            Verdict::Cause => "cause",
            Verdict::Symptom => "symptom",
            Verdict::Same => "noise",
        };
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
        let Some(change) = index.checked_sub(1).map(|it| changes[it]) else { return String::new() };
        let whole = context(change);
        if keep_end(&whole, width) == whole { whole } else { keep_end(&last_frames(change), width) }
    });
    page.gap();
    page.paragraph(
        "",
        "Seconds are per run, summed over ranks and threads. A loss is the excess as a share of \
         the new runs' seconds. An OpenMP wait is listed both where it happens and at its cause.",
    );
}
