//! Keeps apart the parallel jobs that one command starts, as when a script runs `mpirun` twice.
//!
//! The first shares the directory with the command itself. Each later one gets a subdirectory.

use super::files::Files;
use super::warnings::Warnings;
use crate::directory;
use libsampler::profile::Record;
use std::collections::BTreeMap;
use std::path::PathBuf;

pub struct Jobs {
    directory: PathBuf,
    command_key: String,
    host: String,
    warnings: Warnings,
    /// The job that shares the command's directory, once we know it to be one of ours.
    first: Option<String>,
    /// By the key that their records carry.
    by_key: BTreeMap<String, JobFiles>,
}

/// One directory's files, and the encoded records that are yet to go to them.
struct JobFiles {
    files: Files,
    pending: Vec<u8>,
}

impl Jobs {
    pub fn new(directory: PathBuf, command_key: String, host: String, warnings: Warnings) -> Self {
        let files = Files::new(directory.clone(), command_key.clone(), &host, warnings.clone());
        let by_key = [(command_key.clone(), JobFiles { files, pending: Vec::new() })].into();
        Self { directory, command_key, host, warnings, first: None, by_key }
    }

    /// Encodes a record for the next `append` or `checkpoint`. Returns its size.
    pub fn add(&mut self, job: &str, mut record: Record) -> usize {
        let key = self.stored_key(job);
        if let Record::Process(process) = &mut record {
            process.job.key.clone_from(&key);
        }
        let bytes = record.encode();
        self.by_key.entry(key).and_modify(|job| job.pending.extend(&bytes));
        bytes.len()
    }

    pub fn append(&mut self) {
        for job in self.by_key.values_mut().filter(|job| !job.pending.is_empty()) {
            job.files.append(&std::mem::take(&mut job.pending));
        }
    }

    pub fn checkpoint(&mut self) {
        for job in self.by_key.values_mut() {
            job.files.checkpoint(&std::mem::take(&mut job.pending));
        }
    }

    /// All jobs share the live file in the command's directory.
    pub fn publish(&mut self, records: Vec<u8>) {
        self.by_key.entry(self.command_key.clone()).and_modify(|job| job.files.publish(records));
    }

    fn stored_key(&mut self, job: &str) -> String {
        if self.first.as_deref() == Some(job) {
            return self.command_key.clone();
        } else if self.by_key.contains_key(job) {
            return job.into();
        }
        // If the directory is out of order, that is for its files to report.
        let is_ours = self
            .by_key
            .get_mut(&self.command_key)
            .is_some_and(|job| job.files.own_directory().is_ok());
        if !is_ours || directory::claim_first_job(&self.directory, job).unwrap_or(true) {
            self.first = Some(job.into());
            return self.command_key.clone();
        }
        let place = directory::of_later_job(&self.directory, job);
        let files = Files::new(place, job.into(), &self.host, self.warnings.clone());
        self.by_key.insert(job.into(), JobFiles { files, pending: Vec::new() });
        job.into()
    }
}
