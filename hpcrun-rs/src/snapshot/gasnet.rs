//! Finds the rank of a process that GASNet has started itself, as it does for UPC++ and Chapel.
//!
//! Its spawners put no rank in the environment, so that is read from GASNet's own variables.

use crate::outside::{LiveMemory, Memory};
use libsampler::launchers::conventions::GASNET_SPAWNERS;
use object::{Object, ObjectSymbol, ReadCache};
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;

/// The rank, which is -1 until GASNet has started, and the number of ranks.
const VARIABLES: [&str; 2] = ["gasneti_mynode", "gasneti_nodes"];

/// How far a variable lies from the entry point, and the mask of its bits. GASNet 1 may have only 16.
type Variable = (u64, u64);

/// Each executable's variables, by its device and inode.
#[derive(Default)]
pub struct Executables(HashMap<(u64, u64), Option<[Variable; 2]>>);

impl Executables {
    /// The rank of a living process and the number of ranks. `environment` has `NAME=value`
    /// entries, each ended by NUL.
    pub fn place(&mut self, pid: u32, environment: &str) -> Option<(u32, u32)> {
        let mut names = environment.split('\0').filter_map(|entry| entry.split('=').next());
        names.find(|name| GASNET_SPAWNERS.contains(name))?;
        let file = File::open(format!("/proc/{pid}/exe")).ok()?;
        let key = file.metadata().map(|status| (status.dev(), status.ino())).ok()?;
        let variables = (*self.0.entry(key).or_insert_with(|| variables(file)))?;
        let (entry, memory) = (entry_point(pid)?, LiveMemory::new(pid));
        let [rank, ranks] = variables
            .map(|(distance, mask)| Some(memory.word(entry.wrapping_add(distance))? & mask));
        Some((rank? as u32, ranks? as u32)).filter(|(rank, ranks)| rank < ranks)
    }
}

fn variables(file: File) -> Option<[Variable; 2]> {
    let data = ReadCache::new(file);
    let binary = object::File::parse(&data).ok()?;
    let [rank, ranks] = VARIABLES.map(|name| {
        let mut numbers = binary.symbols().filter(|it| matches!(it.size(), 2 | 4));
        let found = numbers.find(|it| it.name() == Ok(name))?;
        Some((found.address().wrapping_sub(binary.entry()), (1 << (8 * found.size())) - 1))
    });
    Some([rank?, ranks?])
}

fn entry_point(pid: u32) -> Option<u64> {
    let vector = std::fs::read(format!("/proc/{pid}/auxv")).ok()?;
    let (words, _) = vector.as_chunks();
    let (pairs, _) = words.as_chunks();
    let mut entries = pairs.iter().map(|pair: &[_; 2]| pair.map(u64::from_ne_bytes));
    entries.find(|&[kind, _]| kind == libc::AT_ENTRY).map(|[_, address]| address)
}
