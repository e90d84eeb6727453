//! The objects that the last refresh found. Use it only under the loader's list lock.
//!
//! Open MPI loads and unloads a hundred plug-ins, and every object is looked up after each. So a
//! lookup reads nothing of the object itself, and starts where the last one ended.

use crate::agent::loader::elf::Image;
use crate::agent::loader::handler::code_map::SLOTS;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

struct Object {
    /// Its [`identity`], or 0.
    identity: AtomicUsize,
    fingerprint: AtomicU64,
    seen: AtomicBool,
}

static OBJECTS: [Object; SLOTS] = [const {
    Object {
        identity: AtomicUsize::new(0),
        fingerprint: AtomicU64::new(0),
        seen: AtomicBool::new(false),
    }
}; _];
static LEN: AtomicUsize = AtomicUsize::new(0);
static LAST_FOUND: AtomicUsize = AtomicUsize::new(0);

/// No two objects have the same at one time, but a later one may have an earlier one's.
pub fn identity(image: Image) -> usize {
    image.headers.as_ptr() as usize
}

/// Tells such a later one from the earlier.
fn fingerprint(image: Image) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let bytes = image.name().to_bytes().iter().chain(image.build_id().unwrap_or_default());
    let sizes = image.headers.iter().map(|header| header.p_memsz);
    bytes.map(|&byte| byte.into()).chain(sizes).fold(image.bias, mix)
}

fn find(identity: usize) -> Option<&'static Object> {
    let start = LAST_FOUND.load(Relaxed);
    let mut indices = (start..LEN.load(Relaxed)).chain(0..start);
    let index = indices.find(|&index| OBJECTS[index].identity.load(Relaxed) == identity)?;
    LAST_FOUND.store(index, Relaxed);
    Some(&OBJECTS[index])
}

pub fn contains(image: Image) -> bool {
    find(identity(image)).is_some()
}

/// `None` if the table is full.
pub fn add(image: Image) -> Option<()> {
    let object = find(0).or_else(|| {
        let object = OBJECTS.get(LEN.load(Relaxed))?;
        LEN.fetch_add(1, Relaxed);
        Some(object)
    })?;
    object.identity.store(identity(image), Relaxed);
    object.fingerprint.store(fingerprint(image), Relaxed);
    Some(())
}

/// Keeps an object from the next [`sweep`], unless it only `may_be_successor` of the known one, and is.
pub fn keep(image: Image, may_be_successor: bool) {
    if let Some(object) = find(identity(image))
        && !(may_be_successor && object.fingerprint.load(Relaxed) != fingerprint(image))
    {
        object.seen.store(true, Relaxed);
    }
}

/// Removes the objects that have not been kept, and tells their identities.
pub fn sweep(mut gone: impl FnMut(usize)) {
    for object in &OBJECTS[..LEN.load(Relaxed)] {
        if !object.seen.swap(false, Relaxed) && object.identity.load(Relaxed) != 0 {
            gone(object.identity.swap(0, Relaxed));
        }
    }
}
