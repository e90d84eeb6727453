//! The table of files, and the header's lines on files and on the heap.

use super::page::{Page, keep_end};
use crate::analysis::files::{Balance, Counts, FileRow, Files, Reconciled};
use crate::analysis::phrases::{bytes, count, duration, plural, roughly};
use crate::analysis::ratio;
use crate::model::describe_ranges;
use crate::summary::Summary;

/// Less than both is what any program does in starting.
const NOTABLE_BYTES: u64 = 1 << 20;
const NOTABLE_SECONDS: f64 = 0.05;
const LEAST_ROWS: usize = 10;
const MOST_ROWS: usize = 24;
/// Columns give way, from the last on, until the paths have so much room.
const PATH_COLUMNS: usize = 30;
const MOST_CALLERS: usize = 5;
const CALLERS_SHARE: f64 = 0.05;

pub fn notable(summary: &Summary) -> Option<Counts> {
    let each_rank = summary.ranks.len() as f64;
    summary.file_totals.filter(|it| {
        it.read_bytes.max(it.written_bytes) >= NOTABLE_BYTES
            || it.seconds >= NOTABLE_SECONDS * each_rank
    })
}

/// Each line's label and its facts.
pub fn header_lines(summary: &Summary) -> impl Iterator<Item = (&'static str, Vec<String>)> {
    let files = notable(summary).map(|it| {
        let calls = format!("{} in {}", plural(it.calls, "call"), duration(it.seconds));
        vec![
            format!("read {}", bytes(it.read_bytes)),
            format!("written {}", bytes(it.written_bytes)),
            calls,
        ]
    });
    let heap = summary.heap.as_ref().map(|it| {
        let rank = it.peak_rank.filter(|_| summary.ranks.len() > 1);
        let rank = rank.map_or(String::new(), |rank| format!(" (rank {rank})"));
        let holder = it.peak_holder.as_ref().map_or(String::new(), |it| format!(", chiefly {it}"));
        vec![
            format!("peak about {}{rank}{holder}", bytes(it.peak_bytes)),
            format!("{} live at the end", bytes(it.at_exit_bytes)),
            format!(
                "{} in about {} allocations",
                bytes(it.allocated_bytes),
                roughly(it.allocations as f64)
            ),
        ]
    });
    [("Files", files), ("Heap", heap)]
        .into_iter()
        .filter_map(|(label, facts)| Some((label, facts?)))
}

pub const HEADINGS: [&str; 7] = ["time", "read", "written", "calls", "opens", "stats", "syncs"];

/// The text and the number under each of [`HEADINGS`].
pub fn cells(it: &Counts) -> Vec<(String, f64)> {
    let cell = |spell: fn(u64) -> String, number| {
        (if number == 0 { "-".into() } else { spell(number) }, number as f64)
    };
    let sizes = [it.read_bytes, it.written_bytes].map(|it| cell(bytes, it));
    let calls = [it.calls, it.opens, it.stats, it.syncs].map(|it| cell(count, it));
    [(duration(it.seconds), it.seconds)].into_iter().chain(sizes).chain(calls).collect()
}

/// Rows with less than `least` of the time, of the bytes and of the calls are left out.
pub fn write(page: &mut Page, files: &Files, summary: &Summary, least: f64) {
    page.gap();
    let Some(all) = summary.file_totals else {
        return page.paragraph(
            "",
            "Files are counted only for the whole of a run, of a dynamically linked program.",
        );
    };
    let measures =
        |it: &Counts| [it.seconds, it.read_bytes as f64, it.written_bytes as f64, it.calls as f64];
    let share = |row: &FileRow| {
        let parts = measures(&row.counts).into_iter().zip(measures(&all));
        parts.map(|(part, whole)| ratio(part, whole)).fold(0.0, f64::max)
    };
    let mut shown = Vec::from_iter(&files.rows);
    shown.sort_by(|a, b| share(b).total_cmp(&share(a)));
    let large = shown.partition_point(|row| share(row) >= least);
    shown.truncate(if least > 0.0 { large.clamp(LEAST_ROWS, MOST_ROWS) } else { large });
    shown.sort_by(|a, b| b.counts.seconds.total_cmp(&a.counts.seconds));
    match shown.is_empty() {
        true => page.line("No call on a file was counted."),
        false => table(page, &shown, summary.ranks.len() > 1),
    }
    if let more @ 1.. = files.rows.len() - shown.len() {
        page.line(&format!("and {}, with --threshold 0", plural(more as u64, "smaller row")));
    }
    shown.retain(|row| share(row) >= CALLERS_SHARE);
    callers(page, &shown);
    page.gap();
    files.kernel.iter().flat_map(reconciliation).for_each(|sentence| page.paragraph("", &sentence));
    page.paragraph("", "By call path: --metric read-bytes|written-bytes|io-calls|io-time");
}

fn table(page: &mut Page, shown: &[&FileRow], has_ranks: bool) {
    let heading = HEADINGS.into_iter().chain(has_ranks.then_some("ranks")).map(String::from);
    let mut rows = vec![Vec::from_iter(heading)];
    rows.extend(shown.iter().map(|row| {
        let ranks = has_ranks.then(|| describe_ranges(row.ranks.iter().copied()));
        cells(&row.counts).into_iter().map(|it| it.0).chain(ranks).collect()
    }));
    while rows[0].len() > 1 && !page.leaves(&rows, PATH_COLUMNS) {
        rows.iter_mut().for_each(|row| drop(row.pop()));
    }
    page.table(&rows, |nth, room| match nth.checked_sub(1).map(|it| shown[it]) {
        Some(row) => keep_end(&row.describe(&row.path), room),
        None => "file".into(),
    });
}

fn callers(page: &mut Page, shown: &[&FileRow]) {
    page.gap();
    let known = shown.iter().filter_map(|row| Some((row.short_name(), row.caller.as_ref()?)));
    for (name, caller) in known.take(MOST_CALLERS) {
        page.paragraph(&format!("{name}: "), &format!("chiefly {caller}"));
    }
}

pub fn reconciliation(kernel: &Reconciled) -> Vec<String> {
    let sentence = |(verb, it): (&str, &Balance)| {
        let [all, files, others, unknown] =
            [it.kernel, it.files, it.not_files, it.unattributed].map(bytes);
        format!(
            "The kernel counts {all} {verb}: {files} in files, {others} in pipes, sockets and devices, and {unknown} not attributed."
        )
    };
    let left_out = (kernel.processes_left_out > 0).then(|| {
        let all = kernel.processes + kernel.processes_left_out;
        format!(
            "That is for {} of {} processes; the others were brief, killed or replaced.",
            count(kernel.processes),
            count(all)
        )
    });
    [("read", &kernel.read), ("written", &kernel.written)]
        .into_iter()
        .map(sentence)
        .chain(left_out)
        .collect()
}
