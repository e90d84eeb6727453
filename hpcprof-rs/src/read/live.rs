//! Reads the live files of a running job, which its nodes may be writing at that moment.

use super::files::Files;
use super::validate;
use crate::printable::{printable, printable_path};
use anyhow::{Context, Result};
use libsampler::profile::{self as recorded, CHECKPOINT_EXTENSION, CLAIM_FILE, LIVE_EXTENSION};
use libsampler::profile::{Process, Record};
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A write takes a few milliseconds, so a file that stays damaged for longer was left so.
const RETRY_PAUSES_MS: [u64; 3] = [20, 80, 200];
/// Far above what a node writes.
const LARGEST_FILE: u64 = 64 << 20;
/// Reading waits for the file system, and not for a core.
const READERS: usize = 16;

#[derive(Default)]
pub struct Live {
    /// One for each node and parallel step.
    pub records: Vec<Process>,
    /// The nodes whose files cannot be read, each with the reason.
    pub unreadable: Vec<(String, String)>,
}

impl Live {
    pub fn read(directory: &Path) -> Result<Self> {
        let entries = directory.read_dir().with_context(|| {
            format!(
                "cannot open {}; name the directory of a running job",
                printable_path(directory)
            )
        })?;
        let mut paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
        paths.retain(|path| path.extension().is_some_and(|it| it == LIVE_EXTENSION));
        let readers = rayon::ThreadPoolBuilder::new().num_threads(READERS.min(paths.len()).max(1));
        let (mut live, readers) = (Self::default(), readers.build().ok());
        let mut failures: Vec<(PathBuf, anyhow::Error)> = Vec::new();
        for pause_ms in [0].into_iter().chain(RETRY_PAUSES_MS) {
            paths.extend(failures.drain(..).map(|(path, _)| path));
            if paths.is_empty() {
                break;
            }
            std::thread::sleep(Duration::from_millis(pause_ms));
            let all = || Vec::from_par_iter(paths.par_iter().map(|path| read_file(path)));
            let results = readers.as_ref().map_or_else(all, |readers| readers.install(all));
            for (path, result) in paths.drain(..).zip(results) {
                match result {
                    Ok(records) => live.records.extend(records),
                    Err(error) => failures.push((path, error)),
                }
            }
        }
        live.unreadable.extend(failures.iter().map(|(path, why)| (host(path), why.to_string())));
        live.unreadable.sort();
        Ok(live)
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.unreadable.is_empty()
    }
}

fn host(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    printable(stem.rsplit_once('-').map_or(&*stem, |(host, _)| host).trim_start_matches('.'))
}

/// A file that is gone was that of a node whose processes have ended.
fn read_file(path: &Path) -> Result<Vec<Process>> {
    let mut bytes = Vec::new();
    let read = path.metadata().and_then(|found| match found.is_file() {
        true => File::open(path)?.take(LARGEST_FILE).read_to_end(&mut bytes),
        false => Err(io::Error::other("not a regular file")),
    });
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        read => anyhow::ensure!(read? != 0, "the file is empty"),
    }
    let mut processes = Vec::new();
    for (offset, framed) in recorded::records(&bytes) {
        // Zeros take the place of the rest of a longer version.
        if offset != 0 && bytes[offset..].iter().all(|&byte| byte == 0) {
            break;
        }
        if let Record::Process(process) = framed?.decode()? {
            validate::check_process(&process)?;
            processes.push(*process);
        }
    }
    Ok(processes)
}

/// What a directory without live files holds.
#[derive(PartialEq, Eq)]
pub enum Stage {
    NoJob,
    Starting,
    Ended,
}

impl Stage {
    pub fn of(directory: &Path) -> Self {
        let paths = Files::find(directory).map(|files| files.paths).unwrap_or_default();
        let has = |ending| paths.iter().any(|it| it.extension().is_some_and(|it| it == ending));
        match () {
            () if has(CHECKPOINT_EXTENSION) => Self::Starting,
            () if has(recorded::PROFILE_EXTENSION) => Self::Ended,
            () if directory.join(CLAIM_FILE).exists() => Self::Starting,
            () => Self::NoJob,
        }
    }
}
