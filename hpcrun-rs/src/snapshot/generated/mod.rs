//! Names generated code from the perf maps and jitdump files that its runtime writes, or from
//! what Numba keeps in memory.

mod files;
mod jitdump;
mod numba;
mod perf_map;

pub use numba::Libraries;

use super::tree::Tree;
use files::Format;
use libsampler::profile::{Frame, FrameKind, Node, ProcessId};
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::BufReader;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

/// Of a name. Some runtimes put a whole signature or script there.
const LONGEST_NAME: usize = 1024;
/// Bounds the work for a file in which every entry covers every sampled address.
const MOST_VISITS: u32 = 1 << 23;

/// One process's. Only the sampled addresses are kept, however large the files are.
#[derive(Default)]
pub struct GeneratedCode {
    names: BTreeMap<u64, Option<Frame>>,
    /// Numba's functions by their starts, with their ends. A process that is killed takes its own list along.
    compiled: BTreeMap<u64, (u64, Vec<u8>)>,
    /// The files that were ever found, since a runtime unmaps its own when it ends.
    paths: BTreeSet<(Format, PathBuf)>,
    /// How many addresses there were when the files were last read, and how many bytes of those.
    read: (usize, u64),
    pub note: Option<String>,
}

impl GeneratedCode {
    pub fn learn<'a>(
        &mut self,
        process: &ProcessId,
        numba: &mut Libraries,
        trees: impl Iterator<Item = &'a Tree>,
    ) {
        for (_, address) in trees.flat_map(Tree::generated) {
            self.names.entry(address).or_default();
        }
        if self.names.is_empty() {
            return;
        }
        self.paths.extend(files::candidates(process.pid));
        let mut opened = Vec::new();
        for (format, path) in &self.paths {
            match files::open(path, process.start_unix_ns) {
                Ok(file) => opened.extend(file.map(|file| (*format, file))),
                Err(note) => self.note = Some(note),
            }
        }
        let read = (self.names.len(), opened.iter().map(|(_, file)| file.limit()).sum());
        if std::mem::replace(&mut self.read, read) == read {
            return;
        }
        let mut compiled = std::mem::take(&mut self.compiled);
        numba.read(process.pid, |at, name| _ = compiled.insert(at.start, (at.end, name.into())));
        self.take_names(|name| compiled.iter().for_each(|(&at, it)| name(at..it.0, &it.1)));
        self.compiled = compiled;
        for (format, file) in opened {
            // A file that is still being written ends in the middle of an entry.
            self.take_names(|name| {
                _ = match format {
                    Format::PerfMap => perf_map::read(BufReader::new(file), name),
                    Format::Jitdump => jitdump::read(BufReader::new(file), name),
                }
            });
        }
    }

    /// `read` passes on each function's addresses and name.
    fn take_names(&mut self, read: impl FnOnce(&mut dyn FnMut(Range<u64>, &[u8]))) {
        let (mut found, mut visits) = (BTreeMap::<u64, Vec<Rc<str>>>::new(), 0);
        read(&mut |addresses, name| {
            let name = name[..name.len().min(LONGEST_NAME)].trim_ascii();
            if addresses.is_empty() || name.is_empty() || visits > MOST_VISITS {
                return;
            }
            let name =
                LazyCell::new(|| Rc::<str>::from(unnumbered(&String::from_utf8_lossy(name))));
            for (&address, _) in self.names.range(addresses) {
                let names = found.entry(address).or_default();
                if names.len() < 3 && !names.contains(&name) {
                    names.push(name.clone());
                }
                visits += 1;
            }
        });
        for (address, names) in found {
            // Code has replaced other code, and a call path does not say when it was sampled.
            let name = &match &names[..] {
                [first, second] => format!("{first} or {second} (same address)"),
                [first, second, ..] => format!("{first} or {second} or others (same address)"),
                only => only.concat(),
            };
            self.names.insert(address, Some(Frame::named(FrameKind::Function, name)));
        }
    }

    /// A tree's nodes, with the names that are known.
    pub fn nodes(&self, tree: &Tree) -> Vec<Node> {
        let mut nodes = tree.nodes();
        for (node, address) in tree.generated() {
            if let Some(Some(name)) = self.names.get(&address) {
                nodes[node].frame = name.clone();
            }
        }
        nodes
    }
}

/// Julia numbers its functions as it compiles them, which differs between ranks and runs.
fn unnumbered(name: &str) -> &str {
    let is_julias = ["julia_", "jfptr_", "japi1_", "japi3_"].iter().any(|it| name.starts_with(it));
    match name.rsplit_once('_') {
        Some((stem, number)) if is_julias && number.parse::<u32>().is_ok() => stem,
        _ => name,
    }
}
