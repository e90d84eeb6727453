//! The lines that say whether to trust a run, where its time went and what to look at.

use super::page::Page;
use crate::analysis::phrases::{bytes, count, duration, figure, percent, plural};
use crate::analysis::ratio;
use crate::analysis::trust::{Source, Trust};
use crate::findings;
use crate::model::{Role, Selection};
use crate::summary::{RankSummary, Summary};

/// Parts of the time below this share go unnamed.
const LEAST_SHARE: f64 = 0.005;
/// From this share on, time off the CPU bends the other figures.
const NOTABLE_OFF_CPU: f64 = 0.15;
/// Starting and ending MPI blocks each rank for up to about this long.
const USUAL_BLOCKED_SECONDS: f64 = 0.6;

const CAUTION: &str = "      ! ";
const MOST_CAUTIONS: usize = 6;

pub fn title(page: &mut Page, summary: &Summary, selection: Selection) {
    page.facts(&format!("{} · ", summary.program), title_facts(summary, selection));
}

pub fn title_facts(summary: &Summary, selection: Selection) -> Vec<String> {
    let threads = || summary.ranks.iter().map(|rank| rank.working_threads as u64);
    let (least, most) = (threads().min().unwrap_or(0), threads().max().unwrap_or(0));
    let threads = match selection.thread {
        Some(number) => format!("thread {number}"),
        None if least == most => plural(most, "thread"),
        None => format!("{least}-{most} threads"),
    };
    let size = match (selection.rank, &summary.ranks[..]) {
        (Some(rank), _) => format!("rank {rank}, {threads}"),
        (_, [only]) if only.rank.is_none() => threads,
        (_, [RankSummary { rank: Some(rank @ 1..), .. }]) => format!("rank {rank}, {threads}"),
        (_, ranks) => format!("{} × {threads}", plural(ranks.len() as u64, "rank")),
    };
    let mut facts = vec![size, format!("{} wall", duration(summary.wall_seconds))];
    // Blocked threads have no rate of their own, unless the user named one.
    let has_rate = |it: &&Source| it.role != Role::ElapsedTime || it.requested_hz.is_some();
    let sources = summary.trust.sources.iter().filter(has_rate).enumerate();
    facts.extend(sources.map(|(index, it)| sampled(it, index > 0, summary.run.rate_falls)));
    facts
}

fn sampled(source: &Source, named: bool, rate_falls: bool) -> String {
    const NOTABLE_SHORTFALL: f64 = 0.9;
    let was_asked = source.role != Role::CpuTime || !rate_falls;
    let noun = if named { format!("{} sample", source.metric) } else { "sample".into() };
    let rate = |hz: f64| count(hz.round() as u64);
    let short =
        source.requested_hz.filter(|hz| was_asked && source.achieved_hz < NOTABLE_SHORTFALL * hz);
    let asked = short.map_or(String::new(), |hz| format!(" ({}/s asked)", rate(hz)));
    format!("{} at {}/s{asked}", plural(source.samples, &noun), rate(source.achieved_hz))
}

pub fn overview(page: &mut Page, summary: &Summary) {
    page.facts("Trust   ", trust_facts(&summary.trust));
    let cautions = cautions(summary);
    cautions.iter().take(MOST_CAUTIONS).for_each(|sentence| page.paragraph(CAUTION, sentence));
    if let more @ 1.. = cautions.len().saturating_sub(MOST_CAUTIONS) {
        page.paragraph(CAUTION, &format!("and {more} more, in --json"));
    }
    let time = summary.shown_time();
    let share = |seconds| ratio(seconds, time.total());
    let parts = time.parts().into_iter().filter(|&(_, seconds)| share(seconds) >= LEAST_SHARE);
    let part = |(name, seconds)| {
        format!(
            "{name} {}{}",
            percent(share(seconds)),
            if name == "kernel" { " (estimated)" } else { "" }
        )
    };
    if time.total() > 0.0 {
        page.facts("Time    ", parts.map(part));
    }
    if let Some(facts) = elapsed_facts(summary) {
        page.facts("Elapsed ", facts);
    }
    if let Some(gpus) = &summary.gpus {
        page.facts("GPU     ", super::devices::facts(gpus));
    }
    page.facts("System  ", system_facts(summary));
    super::files::header_lines(summary)
        .for_each(|(label, facts)| page.facts(&format!("{label:<8}"), facts));
    if !summary.rates.is_empty() {
        page.facts(
            "Events  ",
            summary.rates.iter().map(|(name, &rate)| format!("{name} {}", figure(rate))),
        );
    }
    efficiency(page, summary);
}

/// `None` if it would say no more than the split of CPU time.
pub fn elapsed_facts(summary: &Summary) -> Option<Vec<String>> {
    const LEAST_NEW: f64 = 0.05;
    let (account, elapsed) = summary.account.zip(summary.elapsed)?;
    let share = |seconds| ratio(seconds, account.total());
    let parts = account.parts().into_iter().filter(|it| share(it.1) >= LEAST_SHARE);
    let facts = parts.map(|(name, seconds)| format!("{name} {}", percent(share(seconds))));
    let off_cpu = elapsed.total() - elapsed.running - elapsed.kernel;
    (share(off_cpu + account.waiting_for_ranks) >= LEAST_NEW).then(|| facts.collect())
}

pub fn trust_facts(trust: &Trust) -> Vec<String> {
    // Rounded down, so that 100% means all.
    let whole = (trust.whole_share() * 1e4).floor() / 1e2;
    let mut facts = vec![format!("{whole}% whole stacks")];
    let partial = trust.partial_reasons.iter();
    facts.extend(partial.map(|(reason, &samples)| format!("{} partial: {reason}", count(samples))));
    facts.extend(
        (trust.dropped_samples > 0).then(|| format!("{} dropped", count(trust.dropped_samples))),
    );
    // A program that was sampled from outside has no handler.
    if trust.handler.worst_seconds > 0.0 {
        let figure = |share: f64| format!("{:.2}", share * 100.0);
        let parts = trust.cost.parts().into_iter().filter(|it| figure(it.1) != figure(0.0));
        let parts = Vec::from_iter(parts.map(|(name, share)| format!("{name} {}", figure(share))));
        let parts =
            if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
        facts.push(format!("sampling {}% of CPU{parts}", figure(trust.cost.share_of_cpu)));
    }
    if trust.samples == 0 { vec!["no sample was taken".into()] } else { facts }
}

pub fn cautions(summary: &Summary) -> Vec<String> {
    let mut cautions = [&summary.trust.warnings[..], &summary.trust.caveats].concat();
    let resources = &summary.resources;
    if resources.descheduled_share >= NOTABLE_OFF_CPU {
        let share = percent(resources.descheduled_share);
        cautions.push(format!("Working threads waited for a CPU {share} of the time"));
    }
    let asleep_in_openmp = ratio(summary.time.openmp_idle, summary.time.total());
    let measured = summary.trust.sources.iter().any(|it| it.role == Role::ElapsedTime);
    let blocked = resources.blocked_share;
    if blocked - asleep_in_openmp >= NOTABLE_OFF_CPU
        && blocked * summary.wall_seconds > USUAL_BLOCKED_SECONDS
        && summary.findings.iter().all(|finding| finding.kind != findings::BLOCKED)
    {
        let place =
            summary.longest_wait.as_ref().map_or(String::new(), |it| format!(", chiefly in {it}"));
        let next = if measured { "; `--metric wall` shows where" } else { "" };
        let sentence =
            format!("Working threads were blocked {} of the time{place}{next}", percent(blocked));
        cautions.push(sentence);
    }
    cautions
}

pub fn system_facts(summary: &Summary) -> Vec<String> {
    let (resources, counts) = (&summary.resources, &summary.resources.counts);
    if resources.peak_memory_bytes == 0 {
        return vec!["not seen before the end".into()];
    }
    let rank = resources.peak_memory_rank.filter(|_| summary.ranks.len() > 1);
    let rank = rank.map_or(String::new(), |rank| format!(" (rank {rank})"));
    let switches = counts.voluntary_switches + counts.involuntary_switches;
    vec![
        format!("peak {}{rank}", bytes(resources.peak_memory_bytes)),
        plural(counts.minor_faults + counts.major_faults, "page fault"),
        format!("{} context switches", count(switches)),
    ]
}

fn efficiency(page: &mut Page, summary: &Summary) {
    let threads: usize = summary.ranks.iter().map(|rank| rank.working_threads).sum();
    if threads < 2 {
        return;
    }
    let efficiency = &summary.efficiency;
    let factors = match summary.ranks.len() > 1 && threads > summary.ranks.len() {
        true => format!(
            " (ranks {:.2}, threads {:.2})",
            efficiency.rank_balance, efficiency.thread_balance
        ),
        false => String::new(),
    };
    let (parallel, balance) = (efficiency.parallel, efficiency.load_balance);
    let communication = efficiency.communication;
    let split =
        efficiency.serialisation.zip(efficiency.transfer).filter(|_| summary.time.mpi > 0.0);
    let split = split.map_or(String::new(), |(serialisation, transfer)| {
        format!(" (serialisation {serialisation:.2}, transfer {transfer:.2})")
    });
    let text = format!(
        "{parallel:.2} = load balance {balance:.2}{factors} × communication {communication:.2}{split}"
    );
    page.paragraph("Efficiency ", &text);
}

/// Stops before a finding that would start below `last_row`, but always gives the first.
pub fn findings(page: &mut Page, summary: &Summary, last_row: usize) {
    page.gap();
    for (index, finding) in summary.findings.iter().enumerate() {
        if index > 0 && page.height() >= last_row {
            let more = plural((summary.findings.len() - index) as u64, "more finding");
            return page.line(&format!("   {more} with --view top-down"));
        }
        page.paragraph(&format!("{}. ", index + 1), &finding.sentence);
    }
}
