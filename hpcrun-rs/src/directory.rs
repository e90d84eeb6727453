//! The profile's directory, which belongs to exactly one job.

use libsampler::profile::{CHECKPOINT_EXTENSION, CLAIM_FILE, PROFILE_EXTENSION};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long a rank waits for the one that created the claim to write it, perhaps on another node.
const CLAIM_PATIENCE: Duration = Duration::from_secs(10);
const CLAIM_PAUSE: Duration = Duration::from_millis(10);

const LATER_JOB_PREFIX: &str = "job-";
/// About a node's worth, so that few nodes write to one file and there are few files.
const RANKS_PER_FILE: u32 = 64;

/// Makes the directory this job's, or finds that it already is. Ranks may race to do so. Returns
/// false if it is another job's.
pub fn claim(directory: &Path, job_key: &str) -> io::Result<bool> {
    fs::create_dir_all(directory)?;
    let claim = directory.join(CLAIM_FILE);
    // In this order, since our own job's files only appear after its claim.
    let unclaimed_profile = holds_profile(directory) && !claim.exists();
    Ok(!unclaimed_profile && race_for(&claim, job_key)?)
}

/// A key can recur, as Hydra's port does. So each rank marks a byte of its own, and returns false
/// if it finds the mark of an earlier job.
pub fn claim_rank(directory: &Path, job_key: &str, rank: u32) -> bool {
    let path = directory.join(format!(".ranks-{job_key}-{}", rank / RANKS_PER_FILE));
    let offset = u64::from(rank % RANKS_PER_FILE);
    let mut mark = [0];
    let _ = File::open(&path).and_then(|file| file.read_at(&mut mark, offset));
    if mark == [0] {
        let file = File::options().write(true).create(true).truncate(false).open(path);
        let _ = file.and_then(|file| file.write_at(&[1], offset));
    }
    mark == [0]
}

/// Whether this is the first parallel job that the directory's command started, on any node.
pub fn claim_first_job(directory: &Path, job_key: &str) -> io::Result<bool> {
    let owner = fs::read_to_string(directory.join(CLAIM_FILE))?;
    // Named after the owner, so that one left by an emptied directory's last command is ignored.
    race_for(&directory.join(format!(".first-job-{}", owner.trim_end())), job_key)
}

pub fn of_later_job(directory: &Path, job_key: &str) -> PathBuf {
    directory.join(format!("{LATER_JOB_PREFIX}{job_key}"))
}

/// The subdirectories of later jobs, in the order in which they ended.
pub fn later_jobs(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let named =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(LATER_JOB_PREFIX));
    let mut found: Vec<_> =
        named.map(|entry| entry.path()).filter(|path| holds_profile(path)).collect();
    found.sort_by_cached_key(|path| path.metadata().and_then(|found| found.modified()).ok());
    found
}

/// Creates the file with this key in it, unless it exists. Returns whether it has this key.
fn race_for(claim: &Path, job_key: &str) -> io::Result<bool> {
    let line = format!("{job_key}\n");
    match File::create_new(claim) {
        Ok(mut file) => {
            file.write_all(line.as_bytes()).inspect_err(|_| drop(fs::remove_file(claim)))?;
            Ok(true)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Ok(read_claim(claim)? == line.as_bytes())
        }
        Err(error) => Err(error),
    }
}

fn read_claim(claim: &Path) -> io::Result<Vec<u8>> {
    for _ in 0..CLAIM_PATIENCE.as_millis() / CLAIM_PAUSE.as_millis() {
        match fs::read(claim)? {
            line if line.is_empty() => std::thread::sleep(CLAIM_PAUSE),
            line => return Ok(line),
        }
    }
    Ok(Vec::new())
}

pub fn holds_profile(directory: &Path) -> bool {
    directory.read_dir().into_iter().flatten().flatten().any(|entry| {
        entry
            .path()
            .extension()
            .is_some_and(|ending| ending == PROFILE_EXTENSION || ending == CHECKPOINT_EXTENSION)
    })
}

pub fn is_claimed_by(directory: &Path, job_key: &str) -> bool {
    fs::read_to_string(directory.join(CLAIM_FILE)).is_ok_and(|line| line.trim_end() == job_key)
}

/// Undoes the claim of a job that wrote nothing, so that the same command can be tried again.
pub fn abandon(directory: &Path, job_key: &str) {
    if is_claimed_by(directory, job_key) {
        let _ = fs::remove_file(directory.join(CLAIM_FILE));
    }
}
