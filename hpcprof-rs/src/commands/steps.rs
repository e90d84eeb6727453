//! Names the other parallel steps of a job script. The first is in the profile's directory, and
//! each later one is a profile of its own in a subdirectory.

use crate::analysis::phrases::duration;
use crate::analysis::seconds;
use crate::model::{Profile, file_name};
use crate::printable::{printable, printable_path};
use crate::read::{Catalog, Files, Plan};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::fmt;
use std::path::{Path, PathBuf};

const SUBDIRECTORY_PREFIX: &str = "job-";
/// A script may run thousands of steps. The largest are named.
const MOST_STEPS_NAMED: usize = 4;
/// Reading all of a step could take as long as its report. A few processes tell what it was.
const MOST_FILES_READ: usize = 4;
const MOST_PROCESSES_READ: usize = 256;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Step {
    /// First, so that the process that stands for a step is the greatest.
    is_rank: bool,
    cpu_ns: u64,
    wall_ns: u64,
    program: String,
    ranks: Option<u32>,
}

/// Adds a note for each other step to the profile's first screen, and warns if one is larger.
pub fn mention(directory: &Path, profile: &mut Profile) {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let named =
        entries.filter(|it| it.file_name().to_string_lossy().starts_with(SUBDIRECTORY_PREFIX));
    let paths = Vec::from_iter(named.map(|entry| entry.path()).filter(|path| path.is_dir()));
    let mut others: Vec<(Step, PathBuf)> =
        paths.into_par_iter().filter_map(|path| Some((Step::read(&path)?, path))).collect();
    others.sort_by_cached_key(|(step, path)| (Reverse(step.size()), path.clone()));
    let (Some(own), Some((largest, path))) = (Step::of(profile), others.first()) else { return };

    let steps = others.len() + 1;
    let mut note = format!("This is only 1 of {steps} steps: {own}.");
    for (index, (step, path)) in others.iter().take(MOST_STEPS_NAMED).enumerate() {
        let which =
            if index == 0 && step.size() > own.size() { "The main step" } else { "Another" };
        note += &format!(" {which} is {step}: `hpcprof-rs {}`.", shell_word(path));
    }
    if let more @ 1.. = others.len().saturating_sub(MOST_STEPS_NAMED) {
        note += &format!(
            " {more} smaller ones are in {}/{SUBDIRECTORY_PREFIX}*",
            shell_word(directory)
        );
    }
    profile.notes.push(note.trim_end_matches('.').into());
    // Exports and comparisons have no place for notes.
    if largest.size() > own.size() {
        let [directory, path] = [directory, path].map(shell_word);
        crate::messages::tell(&format!(
            "{directory} is only the first of {steps} steps; the main one, {largest}, is in {path}"
        ));
    }
}

impl Step {
    fn of(profile: &Profile) -> Option<Self> {
        let each = profile.processes.iter().map(|it| Self {
            is_rank: it.rank.is_some() && !it.helper,
            cpu_ns: it.cpu_ns,
            wall_ns: it.wall_ns,
            program: file_name(&it.executable).into(),
            ranks: profile.launched_ranks,
        });
        each.max()
    }

    fn read(directory: &Path) -> Option<Self> {
        let files = Files::find(directory).ok()?;
        let chosen = Vec::from_iter(0..files.paths.len().min(MOST_FILES_READ));
        let Plan { job, processes, .. } = Plan::new(Catalog::of(&files, &chosen), &files);
        let processes = processes.into_iter().take(MOST_PROCESSES_READ);
        let each = processes.filter_map(|mut it| it.read(&files, &mut Vec::new())).map(|it| Self {
            is_rank: it.rank.is_some() && !it.helper,
            cpu_ns: it.cpu_ns,
            wall_ns: it.wall_ns,
            program: file_name(&printable(it.executable)).into(),
            ranks: job.ranks,
        });
        each.max()
    }

    /// What it took of the allocation: its ranks, for its time.
    fn size(&self) -> u128 {
        u128::from(self.wall_ns) * u128::from(self.ranks.unwrap_or(1))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ranks = match self.ranks {
            None => String::new(),
            Some(1) => "1 rank, ".into(),
            Some(ranks) => format!("{ranks} ranks, "),
        };
        write!(out, "{} ({ranks}{})", self.program, duration(seconds(self.wall_ns)))
    }
}

fn shell_word(path: &Path) -> String {
    shlex::try_quote(&printable_path(path)).expect("printable text has no NUL").into()
}
