//! The functions of the node's binaries. A profile keeps the names of those that were sampled,
//! since its binaries may be rebuilt, removed or on another machine by the time it is read.

use libsampler::functions::{ElfFile, FunctionTable, debug_file_by_id, debug_files_by_link};
use libsampler::profile::{Identity, Module, ModuleRole};
use libsampler::shared::{ModuleRecord, Region};
use nix::sys::resource::{Resource, getrlimit};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

/// Tables that no process uses are kept for the next process, up to these bounds. They hold a
/// compiler's or a script's usual programs, which would otherwise be read again and again.
const MOST_IDLE_BYTES: usize = 32 << 20;
const MOST_IDLE_FILES: usize = 8;
/// Bounds on the libraries that are held open. Each process needs a descriptor too.
const MOST_HELD: usize = 256;
const SHARE_OF_DESCRIPTORS: u64 = 16;
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

/// The processes of a node load the same files, so each file is read once.
#[derive(Default)]
pub struct FunctionTables {
    tables: HashMap<(Vec<u8>, Identity), Rc<FunctionTable>>,
    held: HashMap<(Vec<u8>, Identity), Weak<File>>,
}

impl FunctionTables {
    /// Call it as soon as a sample shows the module, while its file is still the one that `pid` runs.
    pub fn of(&mut self, module: &Module, pid: u32) -> Option<Rc<FunctionTable>> {
        let key = (module.path.clone(), module.identity.clone());
        if let Some(known) = self.tables.get(&key) {
            return Some(known.clone());
        }
        self.drop_idle();
        let held = self.held.get(&key).and_then(Weak::upgrade);
        let table = Rc::new(super::clocks::unavoidable(|| read(module, pid, held))?);
        self.tables.insert(key, table.clone());
        Some(table)
    }

    /// Opens a library that its user might rebuild before its first sample. The caller keeps it.
    pub fn hold(&mut self, module: &Module) -> Option<Rc<File>> {
        let is_installed = SYSTEM_FOLDERS.iter().any(|folder| path(module).starts_with(folder));
        if module.role != ModuleRole::Library || is_installed {
            return None;
        }
        self.held.retain(|_, file| file.strong_count() != 0);
        let key = (module.path.clone(), module.identity.clone());
        if let Some(known) = self.held.get(&key) {
            return known.upgrade();
        }
        let most = getrlimit(Resource::RLIMIT_NOFILE).ok()?.0 / SHARE_OF_DESCRIPTORS;
        (self.held.len() < MOST_HELD.min(most as usize)).then_some(())?;
        let file =
            Rc::new(File::options().read(true).custom_flags(libc::O_PATH).open(path(module)).ok()?);
        self.held.insert(key, Rc::downgrade(&file));
        Some(file)
    }

    fn drop_idle(&mut self) {
        let idle = || self.tables.values().filter(|table| Rc::strong_count(table) == 1);
        if idle().map(|table| table.bytes()).sum::<usize>() > MOST_IDLE_BYTES
            || idle().filter(|table| table.holds_file()).count() > MOST_IDLE_FILES
        {
            self.tables.retain(|_, table| Rc::strong_count(table) > 1);
        }
    }
}

fn read(module: &Module, pid: u32, held: Option<Rc<File>>) -> Option<FunctionTable> {
    let open =
        |path: PathBuf| ElfFile::open(&path).ok().filter(|it| it.has_identity(&module.identity));
    let held = held.iter().map(|file| format!("/proc/self/fd/{}", file.as_raw_fd()).into());
    let image = places(module, pid).chain(held).find_map(open)?;
    let debug = match &module.identity {
        Identity::BuildId(id) if !image.has_all_symbols() => {
            let linked =
                image.debug_link().map(|(name, _)| debug_files_by_link(path(module), &name));
            let paths = debug_file_by_id(id).into_iter().chain(linked.into_iter().flatten());
            paths.filter_map(open).find(ElfFile::has_all_symbols)
        }
        _ => None,
    };
    FunctionTable::read(Some(&image), debug.as_ref()).ok().filter(|_| !image.has_changed())
}

fn path(module: &Module) -> &Path {
    Path::new(OsStr::from_bytes(&module.path))
}

/// The process may have a root of its own, or a path that means something only to itself.
fn places(module: &Module, pid: u32) -> impl Iterator<Item = PathBuf> {
    let (path, process) = (path(module), PathBuf::from(format!("/proc/{pid}")));
    let named = match (path.strip_prefix("/proc"), path.strip_prefix("/dev/fd")) {
        (Ok(rest), _) => process.join(PathBuf::from_iter(rest.iter().skip(1))),
        (_, Ok(number)) => process.join("fd").join(number),
        _ => path.into(),
    };
    let in_its_root = path.strip_prefix("/").ok().map(|rest| process.join("root").join(rest));
    let running = (module.role == ModuleRole::Executable).then(|| process.join("exe"));
    [named].into_iter().chain(running).chain(in_its_root)
}

/// From the agent's copy of the module's exported symbols.
pub fn from_copy(region: Region, record: &ModuleRecord) -> FunctionTable {
    let [symbols, names] =
        [&record.symbols, &record.symbol_names].map(|span| Vec::from_iter(region.bytes(span)));
    FunctionTable::of_exports(&symbols, names)
}
