//! Tells from an executable's file why the loader would not preload the agent into it.

use nix::unistd::{getegid, geteuid};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{FileKind, NativeEndian, ReadCache, elf};
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Of all loaders, only glibc's defines this.
const GLIBC_LOADER_SYMBOL: &str = "_rtld_global";

/// Displays as what follows the program's name in a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("is statically linked")]
    Static,
    #[error("is a 32-bit program")]
    ThirtyTwoBit,
    #[error("is linked against musl, or another C library than glibc")]
    Musl,
    #[error("is set-user-ID or set-group-ID")]
    Privileged,
}

/// `None` also for a script, and for a file that cannot be read.
pub fn obstacle(program: &Path) -> Option<Obstacle> {
    if changes_identity(&program.metadata().ok().filter(Metadata::is_file)?) {
        return Some(Obstacle::Privileged);
    }
    let data = &ReadCache::new(File::open(program).ok()?);
    if FileKind::parse(data).ok()? == FileKind::Elf32 {
        return Some(Obstacle::ThirtyTwoBit);
    }
    let segments = elf::FileHeader64::parse(data).ok()?.program_headers(NativeEndian, data).ok()?;
    match segments.iter().find_map(|segment| segment.interpreter(NativeEndian, data).ok()?) {
        Some(loader) => {
            (!is_glibc_loader(OsStr::from_bytes(loader).as_ref())?).then_some(Obstacle::Musl)
        }
        // The loader itself needs no interpreter either, but it does preload.
        None => (is_glibc_loader(program) != Some(true)).then_some(Obstacle::Static),
    }
}

fn changes_identity(file: &Metadata) -> bool {
    let sets_group = libc::S_ISGID | libc::S_IXGRP;
    file.mode() & libc::S_ISUID != 0 && file.uid() != geteuid().as_raw()
        || file.mode() & sets_group == sets_group && file.gid() != getegid().as_raw()
}

fn is_glibc_loader(path: &Path) -> Option<bool> {
    crate::dynamic_symbols::defines_any(path, &[GLIBC_LOADER_SYMBOL])
}
