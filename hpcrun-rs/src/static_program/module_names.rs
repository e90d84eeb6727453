//! The function names of the binaries that a static program's samples fall in.

use crate::outside::Binaries;
use crate::snapshot::FunctionTables;
use libsampler::frame::Frame;
use libsampler::functions::FunctionTable;
use libsampler::profile::Module;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

#[derive(Default)]
pub struct ModuleNames {
    tables: FunctionTables,
    by_binary: HashMap<u16, Option<Rc<FunctionTable>>>,
}

impl ModuleNames {
    /// Reads a binary's names at its first sample, since its file may not outlast the process.
    pub fn learn(&mut self, path: &[Frame], binaries: &Binaries, pid: u32) {
        for frame in path {
            if let Frame::Code { module, .. } = *frame {
                let read = || self.tables.of(binaries.module(module), pid);
                self.by_binary.entry(module).or_insert_with(read);
            }
        }
    }

    /// A binary's description, with the functions at these addresses.
    pub fn describe(&self, binary: u16, binaries: &Binaries, addresses: &BTreeSet<u64>) -> Module {
        let table = self.by_binary.get(&binary).and_then(Option::as_ref);
        let symbols = table.map(|table| table.symbols_at(addresses)).unwrap_or_default();
        Module { symbols, ..binaries.module(binary).clone() }
    }
}
