//! Builds the rule for an address: from a table if there is one, and else from the instructions.

use super::derive::derive_row;
use super::{Interval, Key, Memory, Row, Rule, Shape};
use crate::frame::{Frame, Partial};
use crate::unwind::arch;

/// How many instructions a derivation may follow. Generated code can change at any time, so its
/// rules are never cached, and it gets less.
const MODULE_BUDGET: u32 = 16_384;
const GENERATED_BUDGET: u32 = 1024;

pub fn generated_frame(key: Key) -> u64 {
    Frame::Generated { address: key.address() }.pack()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Tables,
    /// For a frame whose table has just led nowhere.
    Instructions,
}

/// `frame` names the key's address, and `from_tables` gives the row that covers it.
#[inline(always)]
pub fn in_module(
    key: Key,
    frame: u64,
    source: Source,
    code: Option<&impl Memory>,
    from_tables: impl FnOnce() -> Option<Row>,
) -> Interval {
    let address = key.address();
    let readable = code.filter(|code| key.is_call() && code.array::<1>(address).is_some());
    if let Some(shape) = readable.and_then(|code| arch::return_shape(code, address + 1)) {
        // No call lies before this address, so the frame is named by the address itself.
        return Interval::single(key, frame + 1, Rule::of(shape));
    }
    let from_tables = if source == Source::Tables { from_tables() } else { None };
    let missing = Row { start: address, end: address + 1, rule: Rule::of(Shape::Missing) };
    let row = from_tables.or_else(|| derived(code?, key, MODULE_BUDGET)).unwrap_or(missing);
    match key.is_call() {
        true => Interval::single(key, frame, row.rule),
        false => Interval::around(key, frame, row),
    }
}

/// For an address in no module. An error says that it is no frame at all.
pub fn in_generated_code(key: Key, code: &impl Memory) -> Result<Interval, Partial> {
    let shape = key.is_call().then(|| arch::return_shape(code, key.address() + 1)).flatten();
    let rule = match shape {
        None => {
            derived(code, key, GENERATED_BUDGET).map_or(Rule::of(Shape::Missing), |row| row.rule)
        }
        Some(Shape::Signal) => Rule::of(Shape::Signal),
        Some(_) => return Err(Partial::BadReturnAddress),
    };
    Ok(Interval::single(key, generated_frame(key), rule))
}

#[inline(never)]
fn derived(code: &impl Memory, key: Key, budget: u32) -> Option<Row> {
    derive_row(code, key.address() + u64::from(key.is_call()), key.is_call(), budget)
}
