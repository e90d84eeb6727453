//! The files of a profile directory.

use crate::printable::printable_path;
use anyhow::{Context, Result, anyhow};
use libsampler::profile::{
    self as recorded, CHECKPOINT_EXTENSION, Damage, PROFILE_EXTENSION, Record,
};
use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub struct Files {
    pub paths: Vec<PathBuf>,
    /// A running job replaces its checkpoints. A mapping keeps the version that was first seen.
    checkpoints: Vec<OnceLock<io::Result<Mmap>>>,
}

/// Where a record is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Extent {
    pub file: usize,
    pub offset: usize,
    pub length: usize,
}

/// Maps a regular file. Opening any other kind could block, or never reach an end.
pub fn map(path: &Path) -> io::Result<Mmap> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    // SAFETY: profiles only grow, and linkers and checkpoints replace a file rather than change it.
    unsafe { Mmap::map(&File::open(path)?) }
}

fn is_checkpoint(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == CHECKPOINT_EXTENSION)
}

/// The visible files of a directory, or the one file that is named.
fn list(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = path.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.with_context(|| {
        let path = printable_path(path);
        format!("cannot open {path}; name a directory that hpcrun-rs wrote, or a database")
    })?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let paths = entries.iter().map(|entry| entry.path());
    Ok(paths.filter(|path| !path.is_dir() && !path.ends_with(recorded::CLAIM_FILE)).collect())
}

impl Files {
    /// In a running job, a process moves from a checkpoint to another file, which may be new. To
    /// miss none, this takes hold of the checkpoints before it looks for the other files.
    pub fn find(path: &Path) -> Result<Self> {
        let mut found = BTreeMap::new();
        for path in list(path)?.into_iter().filter(|path| is_checkpoint(path)) {
            match map(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                mapped => drop(found.insert(path, OnceLock::from(mapped))),
            }
        }
        let others = list(path)?.into_iter().filter(|path| !is_checkpoint(path));
        found.extend(others.map(|path| (path, OnceLock::new())));
        let (paths, checkpoints) = found.into_iter().unzip();
        Ok(Self { paths, checkpoints })
    }

    /// The files that another process found.
    #[cfg(feature = "mpi")]
    pub fn at(paths: Vec<PathBuf>) -> Self {
        Self { checkpoints: paths.iter().map(|_| OnceLock::new()).collect(), paths }
    }

    pub fn has_our_ending(&self, file: usize) -> bool {
        let path = &self.paths[file];
        is_checkpoint(path) || path.extension().is_some_and(|ending| ending == PROFILE_EXTENSION)
    }

    pub fn name(&self, file: usize) -> String {
        printable_path(&self.paths[file])
    }

    pub fn with_contents<T>(&self, file: usize, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        match self.checkpoint(file)? {
            Some(contents) => Ok(look(contents)),
            None => Ok(look(&map(&self.paths[file])?)),
        }
    }

    pub fn record(&self, extent: Extent) -> Result<Record> {
        let bytes = match self.checkpoint(extent.file)? {
            Some(contents) => {
                let range = extent.offset..extent.offset + extent.length;
                Cow::from(contents.get(range).ok_or(Damage::Truncated)?)
            }
            None => {
                let mut bytes = vec![0; extent.length];
                let file = File::open(&self.paths[extent.file])?;
                file.read_exact_at(&mut bytes, extent.offset as u64)?;
                Cow::from(bytes)
            }
        };
        let (_, framed) = recorded::records(&bytes).next().ok_or(Damage::Truncated)?;
        Ok(framed?.decode()?)
    }

    pub fn skipped(&self, extent: Extent, reason: impl std::fmt::Display) -> String {
        format!(
            "{}: skipped the record at byte {}: {reason}",
            self.name(extent.file),
            extent.offset
        )
    }

    fn checkpoint(&self, file: usize) -> Result<Option<&[u8]>> {
        let path = &self.paths[file];
        if !is_checkpoint(path) {
            return Ok(None);
        }
        let mapped = self.checkpoints[file].get_or_init(|| map(path));
        Ok(Some(mapped.as_ref().map_err(|error| anyhow!("{error}"))?))
    }
}
