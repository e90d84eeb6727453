//! Tests of the whole way from records to the model.

mod attribution;
mod damage;
mod merging;
mod names;
mod records;
mod samples;
mod unlike_processes;

use crate::database::{Destination, Store};
use crate::merge::{self, SingleWorker};
use crate::model::*;
use crate::symbolize::Search;
use anyhow::Result;
use libsampler::profile::Record;
use proptest::test_runner::{Config, RngSeed};
use std::path::Path;
use tempfile::TempDir;

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn these tests into a longer search.
fn seeded() -> Config {
    let config = Config { failure_persistence: None, ..Config::default() };
    let rng_seed =
        if config.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { config.rng_seed };
    Config { rng_seed, ..config }
}

fn directory_of(files: &[Vec<u8>]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (number, bytes) in files.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{number}.hpcrs")), bytes).unwrap();
    }
    folder
}

fn file_of(records: &[Record]) -> Vec<u8> {
    records.iter().flat_map(Record::encode).collect()
}

fn merged(files: &[Vec<u8>], search: &Search) -> Result<Profile> {
    merge::lead(directory_of(files).path(), search, Store::default(), &SingleWorker)
}

fn database_of(profile: &Path, search: &Search) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("database");
    let destination = Destination::new(&path).unwrap();
    let merged = merge::lead(profile, search, destination.store().unwrap(), &SingleWorker);
    destination.finish(merged.unwrap()).unwrap();
    std::fs::read(path).unwrap()
}

/// `f > loop at a.c:3 > a.c:4`.
fn path_of(profile: &Profile, context: ContextId) -> String {
    let mut labels = Vec::from_iter(profile.tree.ancestry(context).map(|id| profile.label(id)));
    labels.pop();
    labels.reverse();
    labels.join(" > ")
}
