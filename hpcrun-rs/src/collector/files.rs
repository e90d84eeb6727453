//! A collector's files, on a disk that may fill up or vanish at any moment.

use super::live_file::LiveFile;
use super::warnings::Warnings;
use crate::messages::shell_word;
use crate::names::digest;
use anyhow::Result;
use libsampler::profile::{CHECKPOINT_EXTENSION, LIVE_EXTENSION, PROFILE_EXTENSION};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub struct Files {
    directory: PathBuf,
    job_key: String,
    host: String,
    /// Differs between collectors, even on hosts of the same name.
    stem: String,
    warnings: Warnings,
    claimed: bool,
    /// How many profile files have reached the size limit (`ulimit -f`).
    full_files: u32,
    /// The length of the whole records in the profile file.
    appended: u64,
    has_checkpoint: bool,
    checkpoint_generation: u32,
    live: Option<LiveFile>,
    /// Where records go that the directory would not take.
    refuge: Option<(PathBuf, File)>,
}

impl Files {
    pub fn new(directory: PathBuf, job_key: String, host: &str, warnings: Warnings) -> Self {
        let unique = digest((std::process::id(), std::time::SystemTime::now()));
        let stem = format!("{}-{}", host.replace('/', "_"), &unique[..8]);
        let host = host.into();
        Self {
            directory,
            job_key,
            host,
            stem,
            warnings,
            claimed: false,
            full_files: 0,
            appended: 0,
            has_checkpoint: false,
            live: None,
            refuge: None,
            checkpoint_generation: 0,
        }
    }

    pub fn append(&mut self, records: &[u8]) {
        let Err(error) = self.try_append(records) else { return };
        if std::mem::take(&mut self.has_checkpoint) {
            // Later checkpoints lack these processes, so they must not replace this one.
            self.checkpoint_generation += 1;
        }
        let outcome = match self.rescue(records) {
            Ok(refuge) => {
                format!("what did not go there is in {} on {}", shell_word(&refuge), self.host)
            }
            Err(_) => "the profile stops at its last checkpoint".into(),
        };
        self.complain(&error, &outcome);
    }

    /// Replaces the checkpoint. With no records, removes it.
    pub fn checkpoint(&mut self, records: &[u8]) {
        if let Err(error) = self.try_checkpoint(records) {
            self.complain(&error, "a checkpoint was skipped");
        }
    }

    /// Replaces what the live file holds. With no records, removes it.
    pub fn publish(&mut self, records: Vec<u8>) {
        if records.is_empty() {
            return self.live.take().into_iter().for_each(LiveFile::remove);
        }
        if self.live.is_none() {
            let name = format!(".{}.{LIVE_EXTENSION}", self.stem);
            self.live = self.own_directory().ok().and_then(|it| LiveFile::create(it.join(name)));
        }
        if let Some(live) = &mut self.live {
            live.write(records);
        }
    }

    fn complain(&self, error: &anyhow::Error, outcome: &str) {
        let cause = error.root_cause();
        self.warnings.report(&format!("cannot write to {:?}: {cause}; {outcome}", self.directory));
    }

    /// A directory removed after its first use is not made again: it may be another job's by now.
    pub fn own_directory(&mut self) -> Result<&PathBuf> {
        if !std::mem::replace(&mut self.claimed, true) {
            // This node may have a disk of its own at that path.
            let is_ours = crate::directory::claim(&self.directory, &self.job_key)?;
            anyhow::ensure!(is_ours, "it holds another job's profile");
        }
        anyhow::ensure!(
            crate::directory::is_claimed_by(&self.directory, &self.job_key),
            "it was removed or replaced"
        );
        Ok(&self.directory)
    }

    fn try_append(&mut self, records: &[u8]) -> Result<()> {
        let name = match self.full_files {
            0 => format!("{}.{PROFILE_EXTENSION}", self.stem),
            count => format!("{}-{count}.{PROFILE_EXTENSION}", self.stem),
        };
        let path = self.own_directory()?.join(name);
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        if let Err(error) = file.write_all_at(records, self.appended) {
            let _ = if self.appended == 0 {
                fs::remove_file(path)
            } else {
                file.set_len(self.appended)
            };
            if error.kind() == ErrorKind::FileTooLarge && self.appended != 0 {
                (self.full_files, self.appended) = (self.full_files + 1, 0);
                return self.try_append(records);
            }
            return Err(error.into());
        }
        // Network file systems write, and report a full disk, on closing.
        nix::unistd::close(file)?;
        self.appended += records.len() as u64;
        Ok(())
    }

    fn try_checkpoint(&mut self, records: &[u8]) -> Result<()> {
        let name = format!("{}-{}.{CHECKPOINT_EXTENSION}", self.stem, self.checkpoint_generation);
        if records.is_empty() {
            if std::mem::take(&mut self.has_checkpoint) {
                let _ = fs::remove_file(self.directory.join(name));
            }
            return Ok(());
        }
        let draft = format!(".{}.draft", self.stem);
        let directory = self.own_directory()?;
        let draft = directory.join(draft);
        let replace = || {
            let mut file = File::create(&draft)?;
            file.write_all(records)?;
            file.sync_data()?;
            fs::rename(&draft, directory.join(name))
        };
        replace().inspect_err(|_| drop(fs::remove_file(&draft)))?;
        self.has_checkpoint = true;
        Ok(())
    }

    fn rescue(&mut self, records: &[u8]) -> Result<PathBuf> {
        let (folder, file) = match &mut self.refuge {
            Some(refuge) => refuge,
            empty => {
                let folder = tempfile::Builder::new().prefix("hpcrun-rescued-").tempdir()?;
                let file = File::create_new(
                    folder.path().join(format!("{}.{PROFILE_EXTENSION}", self.stem)),
                )?;
                empty.insert((folder.keep(), file))
            }
        };
        file.write_all(records)?;
        Ok(folder.clone())
    }
}
