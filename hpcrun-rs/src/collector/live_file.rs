//! The file from which `hpcprof-rs now` learns where a node's threads are.
//!
//! It is written over in place. Creating and renaming would load a parallel file system's metadata
//! server, and a reader tells a half-written record by its checksum.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub struct LiveFile {
    path: PathBuf,
    len: usize,
}

impl LiveFile {
    pub fn create(path: PathBuf) -> Option<Self> {
        File::create_new(&path).ok().map(|_| Self { path, len: 0 })
    }

    /// A failure shows as a node that has stopped writing.
    pub fn write(&mut self, mut records: Vec<u8>) {
        self.len = self.len.max(records.len());
        records.resize(self.len, 0);
        // Network file systems publish what was written when the file is closed.
        let _ = File::options().write(true).open(&self.path).map(|it| it.write_all_at(&records, 0));
    }

    pub fn remove(self) {
        let _ = fs::remove_file(self.path);
    }
}
