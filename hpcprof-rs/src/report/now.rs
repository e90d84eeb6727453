//! The text of `hpcprof-rs now`.

use super::page::{Page, keep_end};
use crate::analysis::phrases::{duration, percent, placed, plural, ranks};
use crate::analysis::running::Step;
use crate::analysis::whereabouts::{Group, State, with_caller};
use crate::model::describe_ranges;

const MOST_GROUPS: usize = 12;
const MOST_DETAILS: usize = 4;
const MOST_NODES: usize = 8;
const INDENT: &str = "    ";

/// `unreadable` has nodes, each with what is wrong with its file.
pub fn write(page: &mut Page, steps: &[Step], unreadable: &[(String, String)]) {
    let files =
        unreadable.iter().map(|(host, why)| format!("{host} has left no readable file: {why}"));
    list(page, "Silent    ", files, MOST_NODES);
    for step in steps {
        page.gap();
        head(page, step);
        let groups = &step.whereabouts.groups;
        // The largest is the last, and tells what is usual.
        let hidden = groups.len().saturating_sub(MOST_GROUPS);
        for (index, it) in groups.iter().enumerate() {
            if index < MOST_GROUPS - 1 || index + 1 == groups.len() {
                group(page, it);
            } else if index == MOST_GROUPS - 1 {
                page.gap();
                page.line(&format!("{}, which --json lists", plural(hidden as u64, "more group")));
            }
        }
        page.gap();
        if !step.hot_spots.is_empty() {
            page.heading("Hot spots of the last 5 s");
        }
        for spot in &step.hot_spots {
            page.line(&format!(
                "{:>7}  {}",
                percent(spot.share),
                with_caller(&spot.path, spot.place.as_deref())
            ));
        }
    }
}

fn list(page: &mut Page, label: &str, lines: impl ExactSizeIterator<Item = String>, most: usize) {
    let more = lines.len().saturating_sub(most);
    let rest = (more > 0).then(|| format!("and {more} more, which --json lists"));
    lines.take(most).chain(rest).for_each(|line| page.paragraph(label, &line));
}

fn head(page: &mut Page, step: &Step) {
    let groups = &step.whereabouts.groups;
    let members = groups.iter().map(|it| it.processes.len() as u64).sum();
    let who = match members {
        _ if groups.iter().any(|it| !it.ranks.is_empty()) => plural(members, "rank"),
        1 => "1 process".into(),
        _ => format!("{members} processes"),
    };
    let who = format!("{who} on {}", plural(step.nodes as u64, "node"));
    page.facts(
        &format!("{} · ", step.program),
        [who, format!("as of {:.0} s ago", step.age_seconds)],
    );
    let silent = step.silent_nodes.iter().map(|node| {
        let own = Vec::from_iter(node.ranks.iter().copied());
        let host = placed(&node.host, (!own.is_empty()).then(|| ranks(&own)).as_deref());
        format!("{host} stopped writing {} ago", duration(node.seconds))
    });
    list(page, "Silent    ", silent, MOST_NODES);
    if !step.missing_ranks.is_empty() {
        let noun =
            if matches!(step.missing_ranks[..], [(a, b)] if a == b) { "rank" } else { "ranks" };
        let missing = describe_ranges(step.missing_ranks.iter().copied());
        page.paragraph(
            "Missing   ",
            &format!("{noun} {missing}: ended, just started or not profiled"),
        );
    }
    let deadlocks = step.whereabouts.deadlocks.iter();
    let deadlocks = deadlocks.map(|it| {
        format!("{}: each has waited for the next for {}", it.cycle(), duration(it.seconds))
    });
    list(page, "Deadlock  ", deadlocks, MOST_DETAILS);
    if let Some(seconds) = step.whereabouts.hung_seconds {
        page.paragraph(
            "Hung      ",
            &format!("no thread below has made progress for {}", duration(seconds)),
        );
    }
}

fn group(page: &mut Page, group: &Group) {
    let at = &group.at;
    page.gap();
    let mut facts = vec![match at.state {
        State::Unseen => at.doing(),
        _ if at.most_seconds > at.seconds * 1.25 + 1.0 => {
            format!("{} for {} to {}", at.doing(), duration(at.seconds), duration(at.most_seconds))
        }
        _ => format!("{} for {}", at.doing(), duration(at.seconds)),
    }];
    if at.state == State::Computing && !group.ranks.is_empty() {
        facts.push(format!("no counted call for {}", duration(group.seconds_without_call)));
    }
    match &group.processes[..] {
        [only] if only.rank.is_some() => facts.push(format!("pid {} on {}", only.pid, only.host)),
        [first, rest @ ..] if rest.iter().all(|it| it.host == first.host) => {
            facts.push(format!("on {}", first.host));
        }
        _ => {}
    }
    page.facts(&format!("{} · ", group.who()), facts);
    if !at.path.is_empty() {
        let path = keep_end(&at.calls(), page.columns() - INDENT.len());
        page.line(&format!("{INDENT}{path}"));
    }
    if at.waits.len() > 1 {
        let waits = at.waits.iter().map(|it| format!("{} {}", ranks(&it.ranks), it.object()));
        list(page, INDENT, waits, MOST_DETAILS);
    } else if let Some(object) = at.object() {
        page.paragraph(INDENT, &object);
    }
    let threads = group.threads.iter().map(|it| match it.at.state {
        State::Unseen | State::Advancing => format!("{}: {}", it.who(), it.at.phrase()),
        _ => format!("{}, for {}: {}", it.who(), duration(it.at.seconds), it.at.phrase()),
    });
    list(page, INDENT, threads, MOST_DETAILS);
}
