//! Which file's code lies where in another process.

use super::binary::Binary;
use libsampler::profile::{Identity, Module, ModuleRole};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::rc::Rc;

const VDSO: &[u8] = b"[vdso]";

/// Executable memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub origin: Origin,
    pub path: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// As perf and `/proc/PID/maps` describe it.
    Mapped { file_offset: u64, inode: u64 },
    /// As the agent does.
    Loaded { bias: u64, identity: Identity },
}

/// Tells a file from another that has had its path.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Version {
    Inode(u64),
    Identity(Identity),
}

impl Mapping {
    pub fn is_agent(&self) -> bool {
        let name = self.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        name.starts_with(b"libsampler")
    }

    pub fn all_executable(maps: &[u8]) -> impl Iterator<Item = Self> {
        maps.split(|&byte| byte == b'\n').filter_map(|line| {
            let mut fields = line.splitn(6, |&byte| byte == b' ');
            let mut word = || str::from_utf8(fields.next()?).ok();
            let hex = |digits| u64::from_str_radix(digits, 16).ok();
            let (start, end) = word()?.split_once('-')?;
            word().filter(|permissions| permissions.contains('x'))?;
            let (file_offset, _device, inode) = (hex(word()?)?, word()?, word()?.parse().ok()?);
            let path = fields.next().unwrap_or_default().trim_ascii_start().to_vec();
            Some(Self {
                addresses: hex(start)?..hex(end)?,
                origin: Origin::Mapped { file_offset, inode },
                path,
            })
        })
    }
}

/// The binaries of all watched processes, each read once and only when a sample needs it.
#[derive(Default)]
pub struct Binaries {
    by_file: HashMap<(Version, Vec<u8>), Option<u16>>,
    loaded: Vec<Rc<Binary>>,
}

/// An address inside a binary. Frames use `module`, an index into [`Binaries`].
pub struct Place {
    pub module: u16,
    pub binary: Rc<Binary>,
    pub address: u64,
}

impl Binaries {
    pub fn module(&self, index: u16) -> &Module {
        &self.loaded[usize::from(index)].module
    }

    fn find(&mut self, mapping: &Mapping) -> Option<u16> {
        let version = match &mapping.origin {
            Origin::Mapped { inode, .. } => Version::Inode(*inode),
            Origin::Loaded { identity, .. } => Version::Identity(identity.clone()),
        };
        *self.by_file.entry((version, mapping.path.clone())).or_insert_with_key(|(version, _)| {
            let index = u16::try_from(self.loaded.len()).ok()?;
            let binary =
                if mapping.path == VDSO { read_vdso() } else { read_file(mapping, version) };
            self.loaded.push(Rc::new(binary?));
            Some(index)
        })
    }
}

fn read_file(mapping: &Mapping, version: &Version) -> Option<Binary> {
    // Never a device, and never a file that has replaced the mapped one.
    let path = OsStr::from_bytes(&mapping.path);
    let status = std::fs::metadata(path).ok().filter(|status| status.is_file())?;
    // The collector needs its descriptors for the ranks, so each new page of code opens the file.
    let (name, inode) = (path.to_owned(), status.ino());
    let fetch = move |offset, page: &mut [u8]| {
        std::fs::metadata(&name).ok().filter(|status| status.ino() == inode)?;
        File::open(&name).ok()?.read_at(page, offset).ok()
    };
    let modified_unix_ns = (status.mtime() * 1_000_000_000 + status.mtime_nsec()) as u64;
    let identity = Identity::File { size: status.size(), modified_unix_ns };
    let file = object::ReadCache::new(File::open(path).ok()?);
    let role = if mapping.is_agent() { ModuleRole::Agent } else { ModuleRole::Library };
    let binary = Binary::parse(&file, mapping.path.clone(), role, identity, Box::new(fetch))?;
    let versions = [Version::Inode(inode), Version::Identity(binary.module.identity.clone())];
    versions.contains(version).then_some(binary)
}

/// Every process of one kernel has the same vDSO, so ours will do.
fn read_vdso() -> Option<Binary> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let addresses = Mapping::all_executable(&maps).find(|ours| ours.path == VDSO)?.addresses;
    let mut image = vec![0; (addresses.end - addresses.start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, addresses.start).ok()?;
    let copy = image.clone();
    let fetch = move |offset, page: &mut [u8]| copy.get(offset as usize..)?.read(page).ok();
    Binary::parse(&*image, VDSO.to_vec(), ModuleRole::Vdso, Identity::Unknown, Box::new(fetch))
}

#[derive(Clone, Default)]
pub struct AddressSpace {
    /// Oldest first, since a newer mapping hides what it overlaps.
    mappings: Vec<Mapping>,
}

impl AddressSpace {
    pub fn map(&mut self, new: Mapping) {
        let Range { start, end } = new.addresses;
        self.mappings.retain(|old| old.addresses.start < start || end < old.addresses.end);
        self.mappings.push(new);
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.mapping(address).is_some()
    }

    pub fn place(&self, address: u64, binaries: &mut Binaries) -> Option<Place> {
        let mapping = self.mapping(address)?;
        let module = binaries.find(mapping)?;
        let binary = binaries.loaded[usize::from(module)].clone();
        let address = match mapping.origin {
            Origin::Mapped { file_offset, .. } => {
                binary.address_of(file_offset + (address - mapping.addresses.start))?
            }
            Origin::Loaded { bias, .. } => address.wrapping_sub(bias),
        };
        Some(Place { module, binary, address })
    }

    fn mapping(&self, address: u64) -> Option<&Mapping> {
        self.mappings.iter().rfind(|mapping| mapping.addresses.contains(&address))
    }
}

impl FromIterator<Mapping> for AddressSpace {
    fn from_iter<T: IntoIterator<Item = Mapping>>(mappings: T) -> Self {
        Self { mappings: Vec::from_iter(mappings) }
    }
}
