//! Finds a file's record by its path, within bounded memory.
//!
//! A file without room for a record of its own counts with the first of its family: those whose
//! names differ only in numbers. Failing that it counts with its folder, and last with all other files.

use crate::agent::record::handler::table::{Key, Table, mix};
use crate::agent::record::store;
use crate::agent::system::text::Text;
use crate::agent::system::{self, process};
use crate::file_names::{NOT_FOUND, OTHER_FILES, REST_OF_FOLDER, differing_parts, family_of};
use crate::shared::{FileRecord, NOT_A_FILE};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A longer path is cut, since this lies on the program's stack.
pub type Name = Text<512>;

/// One file for so many bytes of the shared memory, of which it takes about 1 KiB.
const BYTES_FOR_EACH_FILE: usize = 32 << 10;
/// So that one family or folder leaves room for the others.
const MOST_IN_FAMILY: u32 = 1024;
const MOST_IN_FOLDER: u32 = 2048;
const NOT_FILES: [&[u8]; 5] = [b"/proc/", b"/sys/", b"/dev/", b"/memfd:", b"/SYSV"];
const FILES_IN_MEMORY: &[u8] = b"/dev/shm/";

static RECORDS: Table<FileRecord, 512> = Table::new();
static COUNT: AtomicUsize = AtomicUsize::new(0);

pub fn start() {
    if COUNT.swap(0, Relaxed) != 0 {
        RECORDS.clear();
    }
}

pub fn most_files() -> usize {
    store::region().mapped_len() / BYTES_FOR_EACH_FILE
}

/// `base` is the record of the folder in which a relative path starts, if not the working directory.
/// Files that do not exist count together for each folder.
#[inline(never)]
pub fn of_path(base: Option<u32>, path: &[u8], exists: bool) -> Option<u32> {
    let mut name = Name::new();
    match base {
        Some(NOT_A_FILE) => return base,
        Some(folder) => {
            name.extend(store::region().bytes(&store::region().get::<FileRecord>(folder)?.name))
        }
        None if path.starts_with(b"/") => {}
        None => name.fill(|room| system::working_directory(room).unwrap_or(0)),
    }
    if !path.starts_with(b"/") && !name.as_bytes().starts_with(b"/") {
        return other_files();
    }
    // After a part that may be a link, `..` could lead anywhere.
    let mut is_canonical = base.is_none();
    for part in path.split(|&byte| byte == b'/').filter(|part| !matches!(*part, b"" | b".")) {
        is_canonical &= part == b"..";
        if is_canonical || name.as_bytes() == b"/" {
            name.truncate(folder(name.as_bytes()).len());
        }
        if !is_canonical {
            name.push(b"/");
            name.push(part);
        }
    }
    if !exists {
        name.truncate(folder(name.as_bytes()).len());
        name.push(NOT_FOUND.as_bytes());
    }
    of_name(if name.as_bytes().is_empty() { b"/" } else { name.as_bytes() })
}

/// Without the last slash.
fn folder(name: &[u8]) -> &[u8] {
    &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

fn is_file(name: &[u8]) -> bool {
    let lies_in = |tree: &&[u8]| name.starts_with(tree) || Some(name) == tree.strip_suffix(b"/");
    name.starts_with(FILES_IN_MEMORY) || name.starts_with(b"/") && !NOT_FILES.iter().any(lies_in)
}

pub fn of_name(name: &[u8]) -> Option<u32> {
    if !is_file(name) {
        return Some(NOT_A_FILE);
    }
    let family = key(family_of(name));
    let record = match RECORDS.find(family) {
        Some(first) => Some(member_of(first, name)),
        None => first_of(family, name),
    };
    record.map(|it| store::region().offset_of(it)).or_else(other_files)
}

fn first_of(family: Key, name: &[u8]) -> Option<&'static FileRecord> {
    let others = folder(name).iter().chain(REST_OF_FOLDER.as_bytes()).copied();
    let folder = record(key(others.clone()), others, 3 * most_files())?;
    let own = || record(family, name.iter().copied(), 2 * most_files());
    Some(within_quota(folder, MOST_IN_FOLDER, own).unwrap_or(folder))
}

#[inline(never)]
fn member_of(first: &'static FileRecord, name: &[u8]) -> &'static FileRecord {
    let (theirs, own) = (store::region().bytes(&first.name), name.iter().copied());
    if theirs.clone().eq(own.clone()) {
        return first;
    }
    let key = key(own.clone());
    let add = || within_quota(first, MOST_IN_FAMILY, || record(key, own, most_files()));
    RECORDS.find(key).or_else(add).unwrap_or_else(|| {
        first.varying.fetch_or(differing_parts(Name::of(theirs).as_bytes(), name), Relaxed);
        first
    })
}

fn within_quota<T>(group: &FileRecord, most: u32, add: impl FnOnce() -> Option<T>) -> Option<T> {
    (group.members.load(Relaxed) < most)
        .then(add)?
        .inspect(|_| _ = group.members.fetch_add(1, Relaxed))
}

pub fn other_files() -> Option<u32> {
    let name = OTHER_FILES.bytes();
    record(key(name.clone()), name, usize::MAX).map(|it| store::region().offset_of(it))
}

/// It is wide enough that no two names share one.
fn key(name: impl Iterator<Item = u8>) -> Key {
    let (mut key, mut word) = ([1, 2], 1_u64);
    let mut take = |word| key = [mix([key[0], word]), mix([word, key[1]]) ^ key[0]];
    for byte in name {
        word = word << 8 | u64::from(byte);
        if word >> 56 != 0 {
            take(core::mem::replace(&mut word, 1));
        }
    }
    take(word);
    key
}

/// A new one is added only while there are fewer than `most`.
fn record(
    key: Key,
    name: impl Iterator<Item = u8> + Clone,
    most: usize,
) -> Option<&'static FileRecord> {
    RECORDS.find(key).or_else(|| {
        (COUNT.load(Relaxed) < most && process::owns_state()).then_some(())?;
        COUNT.fetch_add(1, Relaxed);
        RECORDS.find_or_add(key).inspect(|record| store::save(&record.name, name))
    })
}
