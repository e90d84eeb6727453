//! Where a command's result goes.

use crate::database;
use anyhow::{Context, Result, bail};
use libsampler::profile::{CHECKPOINT_EXTENSION, PROFILE_EXTENSION};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

/// Lets `fill` write to the file, or to stdout for none or `-`. Pass its errors up with `?`:
/// `main` ends quietly on a closed pipe, where `println!` would panic.
pub fn write(path: Option<&Path>, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let buffered = |sink: &mut dyn Write| {
        let mut out = BufWriter::new(sink);
        fill(&mut out)?;
        Ok(out.flush()?)
    };
    match path.filter(|&path| path != "-") {
        None => buffered(&mut std::io::stdout().lock()),
        Some(path) if holds_measurements(path) => {
            bail!("{} holds a profile, which would be lost; name another file", path.display())
        }
        Some(path) => File::create(path)
            .map_err(anyhow::Error::from)
            .and_then(|mut file| buffered(&mut file))
            .with_context(|| format!("cannot write {}", path.display())),
    }
}

fn holds_measurements(path: &Path) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    let ending = path.extension().unwrap_or_default();
    ending == PROFILE_EXTENSION
        || ending == CHECKPOINT_EXTENSION
        || database::identify(&path).is_some()
}

/// For a result that is of no use on a terminal. Without a path it goes to the current directory,
/// under the profile's name and `ending`, and the user is told.
pub fn named(
    given: Option<PathBuf>,
    profile: &Path,
    ending: &str,
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let profile = profile.canonicalize()?;
    let mut name = profile.file_name().unwrap_or("profile".as_ref()).to_owned();
    name.push(ending);
    let path = given.as_deref().unwrap_or(name.as_ref());
    write(path)?;
    if given.is_none() {
        crate::messages::tell(&format!("wrote {path:?}"));
    }
    Ok(())
}
