//! The communication view, and the view of ranks and processes.

use super::page::{Page, keep_end};
use crate::analysis::communication::Site;
use crate::analysis::communication_paths::PathRow;
use crate::analysis::phrases::{bytes, count, figure, percent, placed, plural, roughly};
use crate::analysis::ratio;
use crate::analysis::resources::Counts;
use crate::model::*;
use crate::summary::{RankSummary, Summary};

fn heading<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

fn short_bytes(amount: u64) -> String {
    bytes(amount).replace(" bytes", " B").replace(" byte", " B")
}

pub fn communication_paths(page: &mut Page, paths: &[PathRow]) {
    if paths.is_empty() {
        return;
    }
    let cells = |row: &PathRow| {
        let waiting = row.waiting_seconds.map_or("?".into(), figure);
        vec![figure(row.seconds), waiting, roughly(row.calls as f64), short_bytes(row.bytes)]
    };
    let mut rows = vec![heading(["seconds", "waiting", "~calls", "~bytes"])];
    rows.extend(paths.iter().map(cells));
    page.gap();
    page.table(&rows, |index, width| {
        let Some(row) = index.checked_sub(1).map(|index| &paths[index]) else {
            return "by path (estimated)".into();
        };
        let room = width.saturating_sub(2 * row.depth);
        // The first function is the most nearly the program's own, and the last is the call.
        let names = match &row.functions[..] {
            [first, .., last] if row.functions.join(" > ").len() > room => {
                format!("{first} … {last}")
            }
            all => all.join(" > "),
        };
        format!("{:1$}{names}", "", 2 * row.depth)
    });
}

/// Leaves out the sites that have less than `least` of the seconds, of the calls and of the bytes.
pub fn communication(page: &mut Page, all: &[Site], least: f64) {
    page.gap();
    if all.is_empty() {
        return page.line("No communication was counted or sampled.");
    }
    let amounts = |site: &Site| {
        let (calls, bytes) = site.counts.as_ref().map_or((0, 0), |it| (it.calls, it.bytes));
        [site.seconds, calls as f64, bytes as f64]
    };
    let totals = [0, 1, 2].map(|kind| all.iter().map(|site| amounts(site)[kind]).sum::<f64>());
    let counts = |site: &&Site| {
        amounts(site).iter().zip(totals).any(|(&it, total)| ratio(it, total) >= least)
    };
    let sites: Vec<_> = all.iter().filter(counts).collect();
    let cells = |site: &&Site| {
        let counts = site.counts.as_ref();
        let counts = counts.map(|it| {
            let mark = if it.estimated { "~" } else { "" };
            [
                format!("{mark}{}", count(it.calls)),
                format!("{mark}{}", short_bytes(it.bytes)),
                short_bytes(it.typical_bytes),
            ]
        });
        let [calls, bytes, typical] = counts.unwrap_or_default();
        vec![
            figure(site.seconds),
            calls,
            bytes,
            typical,
            describe_numbers(site.ranks.iter().copied()),
        ]
    };
    let mut rows = vec![heading(["seconds", "calls", "bytes", "typical", "ranks"])];
    rows.extend(sites.iter().map(cells));
    page.table(&rows, |index, width| {
        let Some(site) = index.checked_sub(1).map(|index| &sites[index]) else {
            return "call site".into();
        };
        let caller =
            placed(site.caller.as_deref().unwrap_or("unknown code"), site.place.as_deref());
        let from = site.under.as_ref().map_or(caller, |call| format!("under {call}"));
        format!(
            "{}  {}",
            site.function,
            keep_end(&from, width.saturating_sub(site.function.len() + 2))
        )
    });
    if let more @ 1.. = (all.len() - sites.len()) as u64 {
        page.line(&format!("and {}, with --threshold 0", plural(more, "smaller site")));
    }
    let has_estimates = sites.iter().flat_map(|site| &site.counts).any(|it| it.estimated);
    let exception = if has_estimates { ", unless marked ~" } else { "" };
    let legend = format!(
        "A call site's calls and bytes are exact{exception}. Seconds come from samples, summed over ranks."
    );
    page.paragraph("", &legend);
}

pub fn ranks(page: &mut Page, summary: &Summary) {
    let parts = summary.time.parts();
    let used = || (0..parts.len()).filter(|&part| parts[part].1 > 0.0);
    let mut rows = vec![heading(["rank", "threads", "seconds"])];
    rows[0].extend(used().map(|part| parts[part].0.into()));
    let cells = |rank: &RankSummary| {
        let (parts, total) = (rank.time.parts(), rank.time.total());
        let mut cells = vec![number(rank.rank), rank.working_threads.to_string(), figure(total)];
        cells.extend(used().map(|part| percent(ratio(parts[part].1, total))));
        cells
    };
    rows.extend(summary.ranks.iter().map(cells));
    page.gap();
    page.table(&rows, |_, _| String::new());
}

fn number(rank: Option<u32>) -> String {
    rank.map_or("-".into(), |rank| rank.to_string())
}

pub fn processes(page: &mut Page, profile: &Profile, selection: Selection) {
    let mut rows =
        vec![heading(["rank", "pid", "memory", "faults", "switches", "no CPU", "CPUs", "NUMA"])];
    let mut names = vec!["process".to_owned()];
    for id in profile.selected_processes(selection) {
        let process = &profile.processes[id];
        let threads = || profile.threads_in(id, selection).map(|id| profile.thread(id));
        let counts = Counts::of_process(profile, id, selection);
        let mut cpus: Vec<_> =
            threads().flat_map(|thread| thread.affinity.iter().copied()).collect();
        cpus.sort_unstable();
        let if_seen = |text| if process.peak_memory_bytes > 0 { text } else { String::new() };
        rows.push(vec![
            number(process.rank),
            process.pid.to_string(),
            if_seen(bytes(process.peak_memory_bytes)),
            if_seen(count(counts.minor_faults + counts.major_faults)),
            if_seen(count(counts.voluntary_switches + counts.involuntary_switches)),
            counts
                .descheduled_seconds
                .map_or(String::new(), |waited| format!("{} s", figure(waited))),
            describe_ranges(cpus),
            describe_numbers(threads().flat_map(|thread| thread.numa_nodes.iter().copied())),
        ]);
        let helper = if process.helper { " (helper)" } else { "" };
        names.push(format!("{}{helper} on {}", file_name(&process.executable), process.host));
    }
    page.gap();
    page.table(&rows, |index, _| names[index].clone());
}
