//! Merges the records of a profile directory into a [`Profile`].
//!
//! The records are read twice, so that none has to be kept. The first pass [surveys](survey) the
//! distinct paths. Those are symbolized into the tree of [`contexts`]. The second pass
//! [translates](translate) each process into values on that tree, and appends them to the store.

mod call_sites;
mod contexts;
mod forwarding;
pub mod live;
mod metrics;
mod named_frames;
mod names;
mod outlined;
#[cfg(feature = "mpi")]
mod over_mpi;
mod region_calls;
mod sources;
mod survey;
mod translate;
mod waiting;
mod workers;

#[cfg(feature = "mpi")]
pub use over_mpi::Ranks;
pub use workers::{SingleWorker, Workers};

use crate::database::{DetailsWriter, Store};
use crate::model::Profile;
use crate::printable::printable_path;
use crate::progress::Progress;
use crate::read::{self, Catalog, Files, Plan, Planned};
use crate::symbolize::Search;
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::path::Path;
use survey::Survey;
use translate::{Translated, Translator};

/// Enough to keep a core busy between two appends to the store.
const PROCESSES_PER_CORE: usize = 32;
/// A batch is held in memory, so long traces make it shorter.
const STORED_BYTES_PER_CORE: usize = 4 << 20;
const MOST_CAUSES_SHOWN: usize = 10;

/// The part of the first of the workers, which alone names code and writes.
pub fn lead(path: &Path, search: &Search, store: Store, workers: &impl Workers) -> Result<Profile> {
    let files = Files::find(path)?;
    workers.announce(&files.paths);
    let catalog = workers.collect(catalog(&files, workers), Catalog::join);
    let Plan { job, processes, mut warnings } = Plan::new(catalog, &files);

    let processes = workers.announce(processes);
    let mut survey = workers.collect(Survey::of(&files, workers.share(processes)), Survey::join);
    warnings.extend(survey.take_warnings());
    let causes = warnings.iter().take(MOST_CAUSES_SHOWN).map(|warning| format!("\n  {warning}"));
    let (processes, start_unix_ns) = survey.take_processes();
    ensure!(
        !processes.is_empty(),
        "{} holds no intact profile; name a directory that hpcrun-rs wrote, or a database{}",
        printable_path(path),
        causes.collect::<String>()
    );

    let mut profile = Profile { launched_ranks: job.ranks, start_unix_ns, ..Profile::default() };
    let translator = Translator::new(survey, processes.len(), search, &mut profile);
    let progress = Progress::new("Merging processes", processes.len());
    let (translator, batches) = workers.announce((translator, batches(processes)));
    let (mut details, mut attendances) = (DetailsWriter::new(store), Vec::new());
    for (turn, batch) in batches.into_iter().enumerate() {
        for translated in workers.in_turn(turn, || translate_all(&files, &translator, batch)) {
            let translated = translated.map_err(anyhow::Error::msg)?;
            details.add_process(translated.blocks, &translated.sum)?;
            let process = profile.processes.push(translated.process);
            attendances.extend(translated.attendances.into_iter().map(|it| (process, it)));
            warnings.extend(translated.warnings);
            progress.step();
        }
    }

    for file in profile.files.iter_mut() {
        details.add_source(search.source(file, start_unix_ns).as_deref())?;
    }
    profile.details = details.finish()?;
    waiting::derive(&mut profile, attendances)?;
    let gaps = read::gaps(&job, &profile.processes);
    profile.warnings = gaps.chain(warnings).chain(profile.warnings).collect();
    Ok(profile)
}

fn catalog(files: &Files, workers: &impl Workers) -> Catalog {
    Catalog::of(files, &workers.share(0..files.paths.len()))
}

fn batches(processes: Vec<Planned>) -> Vec<Vec<Planned>> {
    let cores = rayon::current_num_threads();
    let (mut batches, mut batch, mut bytes) = (Vec::new(), Vec::new(), 0);
    for process in processes {
        bytes += process.stored_bytes();
        batch.push(process);
        let is_large = batch.len() >= cores && bytes >= STORED_BYTES_PER_CORE * cores;
        if is_large || batch.len() == PROCESSES_PER_CORE * cores {
            batches.push(std::mem::take(&mut batch));
            bytes = 0;
        }
    }
    batches.push(batch);
    batches
}

fn translate_all(
    files: &Files,
    translator: &Translator,
    batch: Vec<Planned>,
) -> Vec<Result<Translated, String>> {
    batch.into_par_iter().map(|planned| translator.translate(files, planned)).collect()
}
