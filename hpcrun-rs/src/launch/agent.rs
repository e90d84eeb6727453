//! Puts the embedded agent in a file that every node can load and no other user can replace.

use anyhow::{Context, Result, bail, ensure};
use libsampler::launchers::preload::AGENT_PREFIX;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{Group, User, geteuid};
use std::fs::{self, DirBuilder, Metadata, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const BYTES: &[u8] = include_bytes!(env!("AGENT_PATH"));
const OVERRIDE: &str = "HPCRUN_RS_AGENT_DIR";
/// The loader splits or expands paths at these, and has no way to escape them.
const LOADER_SYNTAX: &[u8] = b":;$";

pub fn unpack() -> Result<PathBuf> {
    let mut reasons = Vec::new();
    for folder in folders() {
        match unpack_in(&folder) {
            Ok(agent) => return Ok(agent),
            Err(reason) => reasons.push(format!("{folder:?}: {reason:#}")),
        }
    }
    bail!(
        "cannot unpack the library to preload ({}); set {OVERRIDE} to a directory of your own that every node can read",
        reasons.join("; ")
    )
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Homes come first, since other nodes see them.
fn folders() -> Vec<PathBuf> {
    if let Some(chosen) = variable(OVERRIDE) {
        return vec![chosen];
    }
    let cache = variable("HOME").map(|home| home.join(".cache/hpcrun-rs"));
    let temporary = [std::env::temp_dir(), "/var/tmp".into()];
    cache
        .into_iter()
        .chain(temporary.map(|folder| folder.join(format!("hpcrun-rs-{}", geteuid()))))
        .collect()
}

fn unpack_in(folder: &Path) -> Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let folder = folder.canonicalize()?;
    ensure!(
        !folder.as_os_str().as_bytes().iter().any(|byte| LOADER_SYNTAX.contains(byte)),
        "the loader cannot take a path with `:`, `;` or `$` in it"
    );
    ensure!(!statvfs(&folder)?.flags().contains(FsFlags::ST_NOEXEC), "it is mounted noexec");
    // In a user namespace, root appears under another number.
    let trusted = [geteuid().as_raw(), 0, fs::metadata("/")?.uid()];
    let is_safe = |found: &Metadata, sticky_will_do: bool| {
        trusted.contains(&found.uid())
            && (!others_can_write(found) || sticky_will_do && found.mode() & libc::S_ISVTX != 0)
    };
    // A sticky folder protects what is in it, but on another node the name may still be free.
    for (height, step) in folder.ancestors().enumerate() {
        ensure!(is_safe(&fs::metadata(step)?, height > 0), "another user can write to {step:?}");
    }

    let agent = folder.join(format!("{AGENT_PREFIX}{}.so", env!("AGENT_HASH")));
    let is_intact = || {
        fs::symlink_metadata(&agent).is_ok_and(|found| found.is_file() && is_safe(&found, false))
            && fs::read(&agent).is_ok_and(|bytes| bytes == BYTES)
    };
    if !is_intact() {
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(BYTES)?;
        file.as_file().set_permissions(Permissions::from_mode(0o555))?;
        // Racing ranks keep the first copy: on NFS, replacing a mapped file crashes its users.
        if let Err(refused) = file.persist_noclobber(&agent)
            && !is_intact()
        {
            refused.file.persist(&agent).context("cannot replace a damaged copy")?;
        }
    }
    Ok(agent)
}

fn others_can_write(found: &Metadata) -> bool {
    // Many systems give each user a group of the same name, and a umask that lets it write.
    let private_group = || {
        let (user, group) =
            (User::from_uid(geteuid()).ok()??, Group::from_gid(found.gid().into()).ok()??);
        Some(group.name == user.name && group.mem.iter().all(|member| *member == user.name))
    };
    found.mode() & libc::S_IWOTH != 0
        || found.mode() & libc::S_IWGRP != 0 && private_group() != Some(true)
}
