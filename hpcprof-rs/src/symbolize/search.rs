//! Where to look for binaries, debug files and sources.

use crate::model::SourceFile;
use libsampler::functions::{debug_file_by_id, debug_files_by_link};
use std::collections::BTreeSet;
use std::fs::Metadata;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

const LARGEST_SOURCE_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Search {
    pub directories: Vec<PathBuf>,
    pub replacements: Vec<Replacement>,
    /// The paths of the modules whose functions are to be named as if they had no debug information.
    pub by_symbols_alone: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Replacement {
    pub old: PathBuf,
    pub new: PathBuf,
}

fn modified_unix_ns(metadata: &Metadata) -> u64 {
    let since = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since.map_or(0, |time| time.as_nanos() as u64)
}

impl Search {
    /// Where a recorded path may be now: replaced, as it was, or with any ending of it under a
    /// search directory, the longest ending first.
    pub fn candidates(&self, path: &Path) -> Vec<PathBuf> {
        const LONGEST_ENDING: usize = 16;
        let replace = |it: &Replacement| Some(it.new.join(path.strip_prefix(&it.old).ok()?));
        let mut found: Vec<_> = self.replacements.iter().filter_map(replace).collect();
        found.push(path.to_owned());
        let names: Vec<_> =
            path.components().filter(|it| matches!(it, Component::Normal(_))).collect();
        for first in names.len().saturating_sub(LONGEST_ENDING)..names.len() {
            let ending = PathBuf::from_iter(&names[first..]);
            found.extend(self.directories.iter().map(|directory| directory.join(&ending)));
        }
        found
    }

    pub fn by_build_id(&self, id: &[u8]) -> Vec<PathBuf> {
        debug_file_by_id(id).map(|path| self.candidates(&path)).unwrap_or_default()
    }

    pub fn by_debug_link(&self, binary: &Path, name: &Path) -> Vec<PathBuf> {
        debug_files_by_link(binary, name).iter().flat_map(|path| self.candidates(path)).collect()
    }

    /// The text of a source file. This also notes whether it is younger than the run.
    pub fn source(&self, file: &mut SourceFile, start_unix_ns: u64) -> Option<Vec<u8>> {
        self.candidates(Path::new(&file.path)).iter().find_map(|path| {
            let metadata = path.metadata().ok()?;
            let fits = metadata.is_file() && (1..=LARGEST_SOURCE_BYTES).contains(&metadata.len());
            let text = fits.then(|| std::fs::read(path))?.ok()?;
            file.edited_since_run = modified_unix_ns(&metadata) > start_unix_ns;
            Some(text)
        })
    }
}
