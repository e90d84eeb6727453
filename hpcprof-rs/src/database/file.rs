//! The database as a file: a header, blocks, the summary, and a trailer that locates the summary.

use super::{integrity, summary, version_1};
use crate::model::Profile;
use crate::model::details::{Block, DAMAGED, Store};
use crate::printable::printable_path;
use anyhow::{Context, Result, ensure};
use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const MAGIC: &[u8; 6] = b"\x89HPCDB";
pub const VERSION: u16 = 2;
const HEADER_BYTES: usize = MAGIC.len() + size_of::<u16>();
/// The summary's length, then its checksum.
const TRAILER_BYTES: u64 = 12;

pub fn is_database(contents: &[u8]) -> bool {
    contents.starts_with(MAGIC)
}

/// The file and its version, if it is a database.
pub fn identify(path: &Path) -> Option<(File, u16)> {
    let mut file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut header = [0; HEADER_BYTES];
    file.read_exact(&mut header).ok()?;
    is_database(&header).then_some((file, u16::from_le_bytes(*header.last_chunk()?)))
}

/// `None` if there is no database at the path.
pub fn open(path: &Path) -> Result<Option<Profile>> {
    let Some((file, version)) = identify(path) else { return Ok(None) };
    let name = printable_path(path);
    let mut profile = read(file, version).with_context(|| format!("cannot read {name}"))?;
    profile.details.name = name;
    Ok(Some(profile))
}

fn read(file: File, version: u16) -> Result<Profile> {
    ensure!(
        version <= VERSION,
        "database version {version}, but this program reads up to {VERSION}; install a newer \
         hpcprof-rs"
    );
    let end = file.metadata()?.len().checked_sub(TRAILER_BYTES).context(DAMAGED)?;
    let (mut length, mut checksum) = ([0; 8], [0; 4]);
    file.read_exact_at(&mut length, end)?;
    file.read_exact_at(&mut checksum, end + length.len() as u64)?;
    let (length, checksum) = (u64::from_le_bytes(length), u32::from_le_bytes(checksum));
    let block = Block { offset: end.checked_sub(length).context(DAMAGED)?, length, checksum };
    let store = Store::File { file, length: end };
    let decode = if version < VERSION { version_1::decode } else { summary::decode };
    let profile = decode(store.read(block)?, store)?;
    ensure!(version > 0 && integrity::is_sound(&profile), DAMAGED);
    Ok(profile)
}

/// A database being written. It gets its name only once it is whole.
pub struct Destination {
    path: PathBuf,
    draft: NamedTempFile,
}

impl Destination {
    /// It may replace an older database, but nothing else.
    pub fn new(path: &Path) -> Result<Self> {
        let name = printable_path(path);
        let is_free = !path.exists() || identify(path).is_some();
        ensure!(is_free, "{name} exists and is not a database; give -o a new file name");
        let draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))
            .with_context(|| format!("cannot write {name}"))?;
        Ok(Self { path: path.to_owned(), draft })
    }

    /// The store to merge into.
    pub fn store(&self) -> Result<Store> {
        let mut store = Store::File { file: self.draft.as_file().try_clone()?, length: 0 };
        store.append(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(store)
    }

    /// `profile` was merged into [`Self::store`].
    pub fn finish(mut self, profile: Profile) -> Result<()> {
        let (bytes, mut store) = summary::encode(profile);
        let summary = store.append(&bytes)?;
        self.draft.write_all(&summary.length.to_le_bytes())?;
        self.draft.write_all(&summary.checksum.to_le_bytes())?;
        self.name()
    }

    pub fn copy(mut self, database: &Path) -> Result<()> {
        std::io::copy(&mut File::open(database)?, self.draft.as_file_mut())?;
        self.name()
    }

    fn name(self) -> Result<()> {
        // A network file system may report a full disk no sooner than this.
        let written = self.draft.as_file().sync_data();
        let named = written.and_then(|()| Ok(self.draft.persist(&self.path)?));
        named.map(drop).with_context(|| format!("cannot write {}", printable_path(&self.path)))
    }
}
