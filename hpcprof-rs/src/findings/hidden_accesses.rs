//! A line that reads or writes a variable pays for a message each time, since it lives on another rank.

use super::evidence::MOST_SMALL_BYTES;
use super::{Evidence, Finding};
use crate::analysis::communication::Site;
use crate::analysis::matrix::by_peer;
use crate::analysis::phrases::{bytes, count, duration, placed, ranks};
use crate::model::Role;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

pub const KIND: &str = "hidden-accesses";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Get,
    Put,
}

impl Access {
    /// For the calls that a compiler makes of plain reads and writes.
    pub fn at(site: &Site) -> Option<Self> {
        match site.function.strip_prefix("chpl_comm_")? {
            "get" | "get_nb" => Some(Self::Get),
            "put" | "put_nb" => Some(Self::Put),
            _ => None,
        }
    }
}

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let mut by_line = BTreeMap::<_, Vec<_>>::new();
    for site in evidence.sites {
        if let Some((access, counts)) = Access::at(site).zip(site.counts.as_ref())
            && counts.typical_bytes <= MOST_SMALL_BYTES
        {
            by_line.entry((access, &site.place)).or_default().push((site, counts));
        }
    }
    let mut findings = Vec::new();
    for ((access, place), sites) in by_line {
        let seconds: f64 = sites.iter().map(|(site, _)| site.seconds).sum();
        let busiest = sites.iter().max_by_key(|(_, counts)| counts.calls);
        let Some(&(main, counts)) = busiest.filter(|_| evidence.matters(seconds)) else { continue };
        let some = BTreeSet::from_iter(sites.iter().flat_map(|(site, _)| &site.ranks).copied());
        let (noun, preposition, role) = match access {
            Access::Get => ("GETs", "from", Role::FetchedMessages),
            Access::Put => ("PUTs", "to", Role::SentMessages),
        };
        let traffic = by_peer(evidence.analysis, role)?.into_iter().map(|it| it.0);
        let peers = BTreeSet::from_iter(traffic.filter(|it| some.contains(&it[0])).map(|it| it[1]));
        // Peers are known for each rank, and so for a line only if there is one.
        let peer = match Vec::from_iter(peers)[..] {
            [only] => format!(" {preposition} rank {only}"),
            _ => String::new(),
        };
        let who = match some.len() {
            0 => String::new(),
            all if all == evidence.analysis.teams.len() => String::new(),
            _ => format!("On {} only, ", ranks(&Vec::from_iter(some))),
        };
        let code = match (&main.caller, place) {
            (Some(caller), _) => placed(caller, place.as_deref()),
            (None, Some(place)) => place.clone(),
            (None, None) => "unknown code".into(),
        };
        let sentence = format!(
            "{who}{code} makes {} hidden {noun} of {}{}{peer}, which take {}",
            count(sites.iter().map(|(_, counts)| counts.calls).sum()),
            if counts.sizes.len() > 1 || sites.len() > 1 { "typically " } else { "" },
            bytes(counts.typical_bytes),
            duration(seconds),
        );
        let (place, context) = (place.clone(), Some(main.context));
        findings.push(Finding { kind: KIND, seconds, sentence, place, context });
    }
    Ok(findings)
}
