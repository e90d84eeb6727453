//! A first look through the files: which records they hold, and where they are damaged.

use super::files::{Extent, Files};
use crate::{database, printable::printable, progress::Progress};
use libsampler::profile::{self as recorded, Damage, Ending, Head, Job, ProcessId};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const MAGIC_BYTES: usize = 6;
const NOT_A_PROFILE: &str = "skipped: not a profile";

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    pub(super) processes: BTreeMap<ProcessId, Records>,
    pub(super) warnings: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Records {
    pub revisions: Vec<Revision>,
    pub traces: Vec<Extent>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Revision {
    pub number: u32,
    pub is_final: bool,
    pub job: Job,
    pub extent: Extent,
}

impl Catalog {
    pub fn of(files: &Files, chosen: &[usize]) -> Self {
        let progress = Progress::new("Checking files", chosen.len());
        let each = chosen.par_iter().map(|&file| {
            let mut catalog = Self::default();
            let problems = files
                .with_contents(file, |contents| catalog.add_file(files, file, contents))
                .unwrap_or_else(|error| vec![format!("cannot be read: {error}")]);
            catalog
                .warnings
                .extend(problems.iter().map(|it| format!("{}: {it}", files.name(file))));
            progress.step();
            catalog
        });
        each.reduce(Self::default, Self::join)
    }

    pub fn join(mut self, other: Self) -> Self {
        self.warnings.extend(other.warnings);
        for (id, more) in other.processes {
            let records = self.processes.entry(id).or_default();
            records.revisions.extend(more.revisions);
            records.traces.extend(more.traces);
        }
        self
    }

    /// Returns what is wrong with the file.
    fn add_file(&mut self, files: &Files, file: usize, contents: &[u8]) -> Vec<String> {
        let is_foreign = matches!(
            recorded::records(&contents[..contents.len().min(MAGIC_BYTES)]).next(),
            Some((_, Err(Damage::Foreign)))
        );
        if contents.is_empty() {
            return vec!["the file is empty".into()];
        } else if database::is_database(contents) {
            return vec![];
        } else if is_foreign && !files.has_our_ending(file) {
            // It may be a core dump, and is not worth a search for records.
            return vec![NOT_A_PROFILE.into()];
        }
        let mut damages: Vec<(Damage, Extent, usize)> = Vec::new();
        let mut records = recorded::records(contents).peekable();
        while let Some((offset, framed)) = records.next() {
            let end = records.peek().map_or(contents.len(), |(next, _)| *next);
            let extent = Extent { file, offset, length: end - offset };
            match framed.and_then(|framed| framed.head()) {
                Ok(head) => self.add_record(head, extent),
                Err(damage) => {
                    let kind = std::mem::discriminant(&damage);
                    match damages.iter_mut().find(|it| std::mem::discriminant(&it.0) == kind) {
                        Some((_, _, others)) => *others += 1,
                        None => damages.push((damage, extent, 0)),
                    }
                }
            }
        }
        let describe = |(damage, Extent { offset, length, .. }, others)| match (damage, others) {
            (Damage::Foreign, _) if length == contents.len() => NOT_A_PROFILE.into(),
            (damage, 0) => format!("skipped {length} bytes at byte {offset}: {damage}"),
            (damage, _) => {
                format!("skipped {} records from byte {offset} on: {damage}", others + 1)
            }
        };
        damages.into_iter().map(describe).collect()
    }

    fn add_record(&mut self, head: Head, extent: Extent) {
        match head {
            Head::Process { id, revision: number, ending, job } => {
                let revision =
                    Revision { number, is_final: ending != Ending::Running, job, extent };
                self.processes.entry(id).or_default().revisions.push(revision);
            }
            Head::Trace { process } => {
                self.processes.entry(process).or_default().traces.push(extent)
            }
            Head::Warning(text) => drop(self.warnings.insert(printable(text))),
            Head::Unknown => {}
        }
    }
}
