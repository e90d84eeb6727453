//! Chooses where a job's profile goes. Its ranks all choose alike, without talking.

use crate::directory;
use crate::job::Placement;
use crate::messages::{is_plain, shell_word};
use crate::names::digest;
use anyhow::{Context, Result, bail};
use libsampler::launchers::conventions::SLURM_JOB;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// Only jobs with one and the same key try the same directories, so this is never reached by chance.
const MOST_ATTEMPTS: u32 = 1000;
const NAME_CHARACTERS: usize = 40;
const KEY_DIGITS: usize = 10;
const BATCH_JOB_IDS: [&str; 4] = [SLURM_JOB, "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"];

/// A directory that this job has claimed.
pub struct Destination {
    pub path: PathBuf,
    pub job_key: String,
    /// As the user would type it.
    pub shown: PathBuf,
    /// The directory that was asked for, if another job has it.
    taken: Option<PathBuf>,
}

impl Destination {
    pub fn claim(
        pattern: Option<&Path>,
        application: &Path,
        placement: Option<&Placement>,
    ) -> Result<Self> {
        let first_key = match placement.map(|it| (&it.key, it.ranks)) {
            None => digest(RandomState::new().hash_one(std::process::id())),
            Some((Some(key), _)) => digest(key),
            Some((None, ranks)) => digest((pattern.context(NO_KEY)?, ranks)),
        };
        let asked = pattern.map(|pattern| expand(pattern, &first_key));
        // The ranks of one job may run different programs, and must still agree on the name.
        let namesake = if placement.is_some() { Path::new("job") } else { application };
        let stem = asked.as_deref().filter(|asked| asked.file_name().is_some());
        let stem = stem.map_or_else(|| default_stem(namesake), |it| it.components().collect());
        for attempt in 0..MOST_ATTEMPTS {
            let job_key =
                if attempt == 0 { first_key.clone() } else { digest((&first_key, attempt)) };
            let mut fresh = stem.clone().into_os_string();
            fresh.push(format!("-{}", &job_key[..KEY_DIGITS]));
            let shown = asked.clone().filter(|_| attempt == 0).unwrap_or(fresh.into());
            let path = std::path::absolute(&shown).context(NO_WORKING_DIRECTORY)?;
            let unwritable =
                || format!("cannot write to {shown:?} (name another directory with -o)");
            if directory::claim(&path, &job_key).with_context(unwritable)?
                && placement.is_none_or(|it| directory::claim_rank(&path, &job_key, it.rank))
            {
                if let Some(Placement { key, .. }) = placement {
                    // Parallel jobs that the ranks start themselves must not pass for this one.
                    let own = key.as_ref().map_or(job_key.clone(), digest);
                    let _ = directory::claim_first_job(&path, &own);
                }
                return Ok(Self { path, job_key, shown, taken: asked.filter(|_| attempt > 0) });
            }
        }
        bail!("too many profiles are named after {stem:?}; name another directory with -o")
    }

    /// The start of a sentence, if the profile is not where it was asked for.
    pub fn explain_other_name(&self) -> String {
        let explain = |taken| format!("{taken:?} holds another job's profile, and is left alone; ");
        self.taken.as_ref().map(explain).unwrap_or_default()
    }
}

const NO_KEY: &str =
    "this launcher gives its ranks nothing to agree on a directory by; name one with -o";
const NO_WORKING_DIRECTORY: &str = "the working directory is gone (give -o an absolute path)";

fn default_stem(application: &Path) -> PathBuf {
    let name = application.file_name().unwrap_or_default().to_string_lossy();
    let plain = name.chars().map(|letter| if is_plain(letter) { letter } else { '_' });
    format!("hpcrun-{}", String::from_iter(plain.take(NAME_CHARACTERS))).into()
}

pub fn batch_job() -> Option<String> {
    BATCH_JOB_IDS.iter().find_map(|name| std::env::var(name).ok())
}

/// Replaces `%j`, `%h` and `%%`. Outside a batch job, the key stands in for its ID.
fn expand(pattern: &Path, job_key: &str) -> PathBuf {
    let job = batch_job().unwrap_or(job_key[..KEY_DIGITS].into());
    let host = nix::unistd::gethostname().unwrap_or_default();
    let host = host.as_bytes().split(|&byte| byte == b'.').next().unwrap_or_default();
    let (mut rest, mut expanded) = (pattern.as_os_str().as_bytes(), Vec::new());
    while !rest.is_empty() {
        let (part, used) = match rest {
            [b'%', b'j', ..] => (job.as_bytes(), 2),
            [b'%', b'h', ..] => (host, 2),
            [b'%', b'%', ..] => (&rest[..1], 2),
            _ => (&rest[..1], 1),
        };
        expanded.extend(part);
        rest = &rest[used..];
    }
    OsString::from_vec(expanded).into()
}

/// The command that reads a profile.
pub fn reader(profile: &Path) -> String {
    let name = profile.as_os_str().as_bytes();
    let is_misread =
        ["report", "diff", "html", "export", "merge", "help"].map(str::as_bytes).contains(&name);
    format!("hpcprof-rs {}{}", if is_misread { "./" } else { "" }, shell_word(profile))
}
