//! A process's modules. Only those that frames use are stored.

use super::memory::{bytes, list};
use super::symbols::{self, FunctionTables};
use libsampler::functions::FunctionTable;
use libsampler::profile::{Frame, Identity, Marker, Module, ModuleRole, Track};
use libsampler::shared::{ModuleRecord, Region};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

/// Those that frames have used, by the agent's number.
#[derive(Default)]
pub struct Modules(BTreeMap<u16, Used>);

struct Used {
    offset: u32,
    module: Module,
    /// `None` while its file could not be read.
    functions: Option<Rc<FunctionTable>>,
}

impl Modules {
    /// Notes that a frame uses this module. Returns whether there is one.
    pub fn note(
        &mut self,
        index: u16,
        region: Region,
        pid: u32,
        tables: &mut FunctionTables,
    ) -> bool {
        if self.0.contains_key(&index) {
            return true;
        }
        let records = list::<ModuleRecord>(region, &region.header().modules);
        let Some((offset, record)) =
            records.into_iter().find(|(_, record)| record.index.load(Relaxed) == u32::from(index))
        else {
            return false;
        };
        let module = describe(region, record);
        let functions = tables.of(&module, pid);
        self.0.insert(index, Used { offset, module, functions });
        true
    }

    /// One that has been noted, and its functions.
    pub fn get(&self, index: u16) -> Option<(&Module, Option<Rc<FunctionTable>>)> {
        self.0.get(&index).map(|used| (&used.module, used.functions.clone()))
    }

    /// The table for these threads, whose frames are renumbered to refer to it.
    pub fn table(
        &mut self,
        threads: &mut [Track],
        region: Region,
        pid: u32,
        tables: &mut FunctionTables,
    ) -> Vec<Module> {
        let mut addresses = BTreeMap::<u16, BTreeSet<u64>>::new();
        for frame in frames(threads) {
            match *frame {
                Frame::Code { module, address } if self.note(module, region, pid, tables) => {
                    addresses.entry(module).or_default().insert(address);
                }
                Frame::Code { .. } => *frame = Marker::GeneratedCode.into(),
                _ => {}
            }
        }
        let order: Vec<u16> = addresses.keys().copied().collect();
        for frame in frames(threads) {
            if let Frame::Code { module, .. } = frame {
                *module = order.partition_point(|earlier| earlier < module) as u16;
            }
        }
        let with_symbols = |(index, addresses)| {
            let used = &self.0[index];
            // The first attempt may have failed for lack of descriptors or memory.
            let functions = used.functions.clone().or_else(|| tables.of(&used.module, pid));
            let copied = || Some(Rc::new(symbols::from_copy(region, region.get(used.offset)?)));
            let symbols = functions.or_else(copied).map(|it| it.symbols_at(addresses));
            Module { symbols: symbols.unwrap_or_default(), ..used.module.clone() }
        };
        addresses.iter().map(with_symbols).collect()
    }
}

fn frames(threads: &mut [Track]) -> impl Iterator<Item = &mut Frame> {
    threads.iter_mut().flat_map(|thread| &mut thread.nodes).map(|node| &mut node.frame)
}

pub fn describe(region: Region, record: &ModuleRecord) -> Module {
    let identity = match (bytes(region, &record.build_id), record.file_size.load(Relaxed)) {
        (build_id, _) if !build_id.is_empty() => Identity::BuildId(build_id),
        (_, 0) => Identity::Unknown,
        (_, size) => Identity::File { size, modified_unix_ns: record.modified_ns.load(Relaxed) },
    };
    let role =
        ModuleRole::from_code(record.role.load(Relaxed).into()).unwrap_or(ModuleRole::Library);
    Module { path: bytes(region, &record.path), role, identity, symbols: Vec::new() }
}
