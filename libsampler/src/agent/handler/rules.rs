//! Builds the rule for an address that no cache has.

use super::code_map::{self, Placed};
use super::openmp::linked_return_address;
use super::rule_cache::{self, Interval, Key};
use crate::agent::sys;
use crate::agent::thread::local;
use crate::arch;
use crate::frame::{Frame, Marker, Partial};
use crate::unwind::derive::derive_row;
use crate::unwind::{Memory, Row, Rule, Shape, Window, copied_row_at};
use core::cell::Cell;

/// How many instructions a derivation may follow. Generated code can change at any time, so its
/// rules are never cached, and it gets less.
const MODULE_BUDGET: u32 = 16_384;
const GENERATED_BUDGET: u32 = 1024;
/// How many system calls one rule may take, where memory is copied. A search of the largest known
/// table, with half a million entries, takes about 15.
const MODULE_COPIES: u32 = 128;
const GENERATED_COPIES: u32 = 16;
const MODULE_WINDOW_BYTES: usize = 2048;
const GENERATED_WINDOW_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Tables,
    /// For a frame whose table has just led nowhere.
    Instructions,
}

/// An error says that the key is no frame at all.
#[cold]
#[inline(never)]
pub fn build(key: Key, source: Source) -> Result<Interval, Partial> {
    let Some((slot, segment)) = code_map::find(key.address()) else { return generated(key) };
    let (interval, is_final) = match segment.in_place() {
        Some(module) => {
            let from_tables = || module.tables?.row_at(key.address());
            (in_module(&segment, key, source, module.code.as_ref(), from_tables), true)
        }
        None => {
            // Even a rule that is not cached stays in the thread's path, until `modules` says so.
            code_map::note_cached(slot, &segment, 1);
            in_copied_module(&segment, key, source)
        }
    };
    if is_final && source == Source::Tables {
        rule_cache::insert(key, interval, |part| code_map::note_cached(slot, &segment, part));
    }
    Ok(interval)
}

/// Also says whether every copy succeeded. If not, the next sample may well learn more.
#[inline(never)]
fn in_copied_module(segment: &Placed, key: Key, source: Source) -> (Interval, bool) {
    let has_failed = Cell::new(false);
    let copy = |address, buffer: &mut [u8]| {
        let len = sys::copy_from(address, buffer);
        has_failed.update(|failed| failed || len == 0);
        len
    };
    let memory = Window::<_, MODULE_WINDOW_BYTES>::new(copy, MODULE_COPIES);
    let code = segment.has_readable_code().then_some(&memory);
    let from_tables = || copied_row_at(&memory, segment.eh_frame_hdr()?, key.address());
    (in_module(segment, key, source, code, from_tables), !has_failed.get())
}

fn in_module(
    segment: &Placed,
    key: Key,
    source: Source,
    code: Option<&impl Memory>,
    from_tables: impl FnOnce() -> Option<Row>,
) -> Interval {
    let (address, frame) = (key.address(), segment.frame(key.address()).pack());
    let row = || {
        let from_tables = (source == Source::Tables).then(from_tables).flatten();
        let missing = Row { start: address, end: address + 1, rule: Rule::of(Shape::Missing) };
        from_tables.or_else(|| derived(code?, key, MODULE_BUDGET)).unwrap_or(missing)
    };
    if !key.is_call() {
        return Interval::around(key, frame, row());
    }
    let readable = code.filter(|code| code.array::<1>(address).is_some());
    if let Some(shape) = readable.and_then(|code| arch::return_shape(code, address + 1)) {
        // No call lies before this address, so the frame is named by the address itself.
        return Interval::single(key, frame + 1, Rule::of(shape));
    }
    let is_link = key == Key::returning_to(linked_return_address());
    Interval::single(key, if is_link { REGION_FRAME } else { frame }, row().rule)
}

fn derived(code: &impl Memory, key: Key, budget: u32) -> Option<Row> {
    derive_row(code, key.address() + u64::from(key.is_call()), key.is_call(), budget)
}

#[inline(never)]
fn generated(key: Key) -> Result<Interval, Partial> {
    // A few instructions of a new library run before it can report itself. A load that fails reports
    // nothing, which is why only one sample is taken to be of this kind.
    if local().expects_new_code.replace(false) {
        return Ok(Interval::single(key, NEW_LIBRARY_FRAME, Rule::of(Shape::Missing)));
    }
    let code = Window::<_, GENERATED_WINDOW_BYTES>::new(sys::copy_from, GENERATED_COPIES);
    let shape =
        if key.is_call() { arch::return_shape(&code, key.address().wrapping_add(1)) } else { None };
    let rule = match shape {
        None => {
            derived(&code, key, GENERATED_BUDGET).map_or(Rule::of(Shape::Missing), |row| row.rule)
        }
        Some(Shape::Signal) => Rule::of(Shape::Signal),
        Some(_) => return Err(Partial::BadReturnAddress),
    };
    Ok(Interval::single(key, GENERATED_FRAME, rule))
}

pub const GENERATED_FRAME: u64 = Frame::Marker(Marker::GeneratedCode).pack();
pub const NEW_LIBRARY_FRAME: u64 = Frame::Marker(Marker::NewLibrary).pack();
/// The frame from which a thread runs its share of an OpenMP region, or a task.
pub const REGION_FRAME: u64 = Frame::Marker(Marker::OpenMpRegion).pack();
