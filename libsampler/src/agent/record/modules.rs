//! Describes each module to the collector, once however often it is loaded.

use super::store;
use crate::agent::loader::elf::Image;
use crate::agent::system::handler::hash;
use crate::agent::system::process::PATH_BYTES;
use crate::agent::system::text::Text;
use crate::agent::system::{self, machine};
use crate::shared::{ModuleRecord, ModuleRole, Region};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU16, AtomicU32, AtomicUsize};

/// Frames have 16 bits for a module, less the values that mark other frames.
const MOST_MODULES: u32 = 65_000;

/// Libraries here outlast a run. Any other plug-in may be deleted the moment it is loaded, so its
/// exported symbols are copied, within these bounds.
const LASTING_PLACES: [&[u8]; 3] = [b"/usr/", b"/lib", b"/opt/"];
const MOST_SYMBOL_BYTES_EACH: usize = 128 << 10;
const MOST_SYMBOL_BYTES: usize = 1 << 20;

static COUNT: AtomicU32 = AtomicU32::new(0);
static SYMBOL_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The records by the hash of their paths, since a program may load thousands of files in turn. Each
/// link is a module's number plus one. Only the thread that holds the loader's list lock uses them.
static BUCKETS: [AtomicU16; 2048] = [const { AtomicU16::new(0) }; _];
static SAME_BUCKET: [AtomicU16; MOST_MODULES as usize] = [const { AtomicU16::new(0) }; _];
static OFFSETS: [AtomicU32; MOST_MODULES as usize] = [const { AtomicU32::new(0) }; _];

fn bucket(path: &[u8]) -> &'static AtomicU16 {
    let mix = |sum: usize, &byte: &u8| sum.wrapping_mul(131).wrapping_add(byte.into());
    &BUCKETS[hash(path.iter().fold(0, mix), BUCKETS.len().ilog2())]
}

/// The records with this path.
fn known(path: &[u8]) -> impl Iterator<Item = &'static ModuleRecord> {
    let follow = |link: &AtomicU16| usize::from(link.load(Relaxed)).checked_sub(1);
    core::iter::successors(follow(bucket(path)), move |&index| follow(SAME_BUCKET.get(index)?))
        .filter_map(|index| store::region().get::<ModuleRecord>(OFFSETS.get(index)?.load(Relaxed)))
        .filter(|record| store::region().bytes(&record.path).eq(path.iter().copied()))
}

/// Adds a record, which `describe` completes, unless there are `most` already. Returns its number.
fn add(
    path: &[u8],
    role: ModuleRole,
    most: u32,
    describe: impl FnOnce(&ModuleRecord),
) -> Option<u16> {
    let index = Some(COUNT.load(Relaxed)).filter(|&index| index < most)?;
    let (offset, record) = store::allocate::<ModuleRecord>()?;
    record.index.store(index, Relaxed);
    record.role.store(role as u32, Relaxed);
    store::save(&record.path, path.iter().copied());
    describe(record);
    store::publish(&store::header().modules, (offset, record));
    OFFSETS[index as usize].store(offset, Relaxed);
    SAME_BUCKET[index as usize].store(bucket(path).swap(index as u16 + 1, Relaxed), Relaxed);
    COUNT.store(index + 1, Relaxed);
    Some(index as u16)
}

pub fn absolute(path: &[u8]) -> Text<PATH_BYTES> {
    let mut whole = Text::new();
    if !path.starts_with(b"/") {
        whole.fill(|room| system::working_directory(room).unwrap_or(0));
        whole.push(b"/");
    }
    whole.push(path.strip_prefix(b"./").unwrap_or(path));
    whole
}

fn role(image: Image) -> ModuleRole {
    // SAFETY: it has no preconditions.
    let vdso = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) };
    match () {
        () if COUNT.load(Relaxed) == 0 => ModuleRole::Executable,
        () if vdso != 0 && image.contains(vdso) => ModuleRole::Vdso,
        () if image.contains(machine::own_dynamic_section()) => ModuleRole::Agent,
        () => ModuleRole::Library,
    }
}

/// The module's number. The executable must come first.
#[inline(never)]
pub fn find_or_add(image: Image, is_plugin: bool) -> Option<u16> {
    let (region, role) = (store::region(), role(image));
    let path = match role {
        ModuleRole::Executable => Text::of(region.bytes(&region.header().executable)),
        ModuleRole::Vdso => Text::of(*b"[vdso]"),
        _ => absolute(image.name().to_bytes()),
    };
    let build_id = image.build_id().unwrap_or_default().iter().copied();
    let status = (build_id.len() == 0).then(|| system::stat(path.as_c_str()).ok()).flatten();
    let (size, modified) = status.map_or((0, 0), |status| {
        (
            status.st_size as u64,
            (status.st_mtime as u64)
                .wrapping_mul(1_000_000_000)
                .wrapping_add(status.st_mtime_nsec as u64),
        )
    });
    let is_same = |record: &&ModuleRecord| {
        region.bytes(&record.build_id).eq(build_id.clone())
            && (record.file_size.load(Relaxed), record.modified_ns.load(Relaxed))
                == (size, modified)
    };
    if let Some(record) = known(path.as_bytes()).find(is_same) {
        note_place(image, record);
        return Some(record.index.load(Relaxed) as u16);
    }
    add(path.as_bytes(), role, MOST_MODULES, |record| {
        record.file_size.store(size, Relaxed);
        record.modified_ns.store(modified, Relaxed);
        note_place(image, record);
        store::save(&record.build_id, build_id);
        if role == ModuleRole::Vdso
            || is_plugin && !LASTING_PLACES.iter().any(|place| path.as_bytes().starts_with(place))
        {
            save_symbols(image, record);
        }
    })
}

fn note_place(image: Image, record: &ModuleRecord) {
    let code = image.segments(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_X != 0);
    let code = code.map(|header| image.range(header)).reduce(|first, last| first.start..last.end);
    let code = code.unwrap_or_default();
    record.bias.store(image.bias, Relaxed);
    record.code.iter().zip([code.start, code.end]).for_each(|(place, it)| place.store(it, Relaxed));
    record.loaded_at.store(store::header().loader_changes.load(Relaxed), Relaxed);
}

/// The number of a module that stands for a file of data.
pub fn mapped_file(path: &[u8]) -> Option<u16> {
    let (role, mut number) = (ModuleRole::MappedFile, None);
    crate::agent::loader::modules::with_list_locked(|_| {
        let found = known(path).find(|record| record.role.load(Relaxed) == role as u32);
        number = (found.map(|record| record.index.load(Relaxed) as u16))
            .or_else(|| add(path, role, MOST_MODULES / 2, |_| {}));
    });
    number
}

fn save_symbols(image: Image, record: &ModuleRecord) {
    let Some(symbols) = image.dynamic().and_then(|dynamic| dynamic.symbols()) else { return };
    let (table, names) = symbols.sections();
    let len = table.len() + names.len();
    if len <= MOST_SYMBOL_BYTES_EACH
        && SYMBOL_BYTES.fetch_add(len, Relaxed) + len <= MOST_SYMBOL_BYTES
    {
        store::save(&record.symbols, table.iter().copied());
        store::save(&record.symbol_names, names.iter().copied());
    }
}

/// Copies the records that the parent had when it forked. It may be adding more.
pub fn inherit(parent: Region) {
    let inherited = parent.list::<ModuleRecord>(&parent.header().modules).map(|(_, record)| record);
    let mut link = &store::header().modules;
    for old in inherited.filter(|old| old.index.load(Relaxed) < COUNT.load(Relaxed)) {
        let Some((offset, new)) = store::allocate::<ModuleRecord>() else { return };
        for (from, to) in
            [(&old.index, &new.index), (&old.role, &new.role), (&old.loaded_at, &new.loaded_at)]
        {
            to.store(from.load(Relaxed), Relaxed);
        }
        for (from, to) in [
            (&old.file_size, &new.file_size),
            (&old.modified_ns, &new.modified_ns),
            (&old.bias, &new.bias),
            (&old.code[0], &new.code[0]),
            (&old.code[1], &new.code[1]),
        ] {
            to.store(from.load(Relaxed), Relaxed);
        }
        let spans = [
            (&old.path, &new.path),
            (&old.build_id, &new.build_id),
            (&old.symbols, &new.symbols),
            (&old.symbol_names, &new.symbol_names),
        ];
        spans.into_iter().for_each(|(from, to)| store::save(to, parent.bytes(from)));
        OFFSETS[old.index.load(Relaxed) as usize].store(offset, Relaxed);
        // The collector does not have this memory yet, so the list can grow at its tail.
        link.store(offset, Relaxed);
        link = &new.older;
    }
}
