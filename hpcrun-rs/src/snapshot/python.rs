//! Reads what the agent has noted of a Python interpreter and its functions.

use crate::outside::python::Function;
use libsampler::profile::{NamedFrame, Process};
use libsampler::shared::{CodeRecord, Region};
use libsampler::unwind::python::Interpreter;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// More than the agent copies of any text or table.
const MOST_BYTES: usize = 1 << 20;

pub fn interpreter(region: Region) -> Option<Interpreter> {
    let record = &region.header().python;
    let small = Some(record.small.load(Acquire)).filter(|&small| small != 0)?;
    Some(Interpreter::unpack(small, record.words.each_ref().map(|word| word.load(Relaxed))))
}

/// For an interpreter that ran, and of which the agent has neither read nor said anything.
pub fn note_if_unseen(region: Region, process: &Process) -> Option<String> {
    const NOTE: &str = "A Python that exports no symbols ran, so only its native frames are shown. \
                        Link it with -rdynamic";
    let mut symbols = process.modules.iter().flat_map(|module| &module.symbols);
    let is_unseen = interpreter(region).is_none()
        && !process.notes.iter().any(|note| note.contains("native frames"))
        && symbols.any(|it| it.size != 0 && it.name == "_PyEval_EvalFrameDefault");
    is_unseen.then(|| NOTE.into())
}

pub fn frame(region: Region, code: u32, instruction: u32) -> Option<NamedFrame> {
    let record = region.get::<CodeRecord>(code)?;
    let [name, file, lines] = record.texts.each_ref().map(|span| {
        let bytes = Vec::from_iter(region.bytes(span).take(MOST_BYTES));
        (bytes.len() == span.len.load(Relaxed) as usize).then_some(bytes)
    });
    let function = Function {
        texts: [name?, file?, lines?],
        widths: record.widths.each_ref().map(|width| width.load(Relaxed)),
        first_line: record.first_line.load(Relaxed),
    };
    Some(function.frame(&interpreter(region)?, instruction))
}
