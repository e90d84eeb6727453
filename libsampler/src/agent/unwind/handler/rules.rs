//! Builds the rule for an address that no cache has.

use super::stack::StackReader;
use super::{Links, rule_cache};
use crate::agent::loader::handler::code_map;
use crate::agent::system::handler::{copy_from, local, prefetch_section};
use crate::cycles;
use crate::frame::{Frame, Marker, Partial};
use crate::unwind::build::{self, Source};
use crate::unwind::{Interval, Key, Rule, Shape, Tables, Window, copied_row_at};
use core::cell::Cell;

pub const NEW_LIBRARY_FRAME: u64 = Frame::Marker(Marker::NewLibrary).pack();

/// How many system calls one rule may take, where memory is copied. Searching a table of a
/// million entries takes under 20, which leaves the rest for following instructions.
const MODULE_COPIES: u32 = 128;
const GENERATED_COPIES: u32 = 16;
const MODULE_WINDOW_BYTES: usize = 2048;
const GENERATED_WINDOW_BYTES: usize = 1024;

/// An error says that the key is no frame at all.
#[inline(never)]
#[unsafe(link_section = "sampler_rules")]
pub fn build<L: Links>(key: Key, source: Source, stack: &StackReader) -> Result<Interval, Partial> {
    code_map::prefetch();
    cycles::prefetch(key.address() as *const u8);
    prefetch_section!("sampler_rules");
    let Some((slot, segment)) = code_map::find(key.address()) else { return generated(key) };
    if !key.is_call() {
        prefetch_callers(stack, &segment);
    }
    L::on_new_code(key);
    let frame = L::link_at(key).unwrap_or(segment.frame(key.address()).pack());
    let in_place = || Some((in_mapped_module(&segment, slot, key, frame, source)?, true));
    let (interval, is_final) = in_place().unwrap_or_else(|| {
        // Even a rule that is not cached stays in the thread's path, until `modules` says so.
        code_map::note_cached(slot, &segment, 1);
        let (interval, is_final) = in_copied_module(&segment, key, frame, source);
        // This may be how the agent learns that it cannot copy.
        (!is_final).then(in_place).flatten().unwrap_or((interval, is_final))
    });
    if is_final && source == Source::Tables {
        rule_cache::insert(key, interval, |part| code_map::note_cached(slot, &segment, part));
    }
    Ok(interval)
}

/// The callers of new code are often new too. Words that point into its module may be theirs.
#[inline(always)]
fn prefetch_callers(stack: &StackReader, segment: &code_map::Entry) {
    const WORDS: u64 = 64;
    const CALLERS: usize = 3;
    for address in stack.innermost_words(WORDS).filter(|&it| segment.holds(it)).take(CALLERS) {
        let call = Key::returning_to(address);
        rule_cache::prefetch(call);
        cycles::prefetch(call.address() as *const u8);
    }
}

#[inline(never)]
#[unsafe(link_section = "sampler_rules")]
fn in_mapped_module(
    segment: &code_map::Entry,
    slot: usize,
    key: Key,
    frame: u64,
    source: Source,
) -> Option<Interval> {
    let module = segment.in_place(slot)?;
    module.tables.inspect(Tables::prefetch);
    let from_tables = || module.tables?.row_at(key.address());
    Some(build::in_module(key, frame, source, module.code.as_ref(), from_tables))
}

/// Also says whether every copy succeeded. If not, the next sample may well learn more.
#[inline(never)]
fn in_copied_module(
    segment: &code_map::Entry,
    key: Key,
    frame: u64,
    source: Source,
) -> (Interval, bool) {
    let has_failed = Cell::new(false);
    let copy = |address, buffer: &mut [u8]| {
        let len = copy_from(address, buffer);
        has_failed.update(|failed| failed || len == 0);
        len
    };
    let memory = Window::<_, MODULE_WINDOW_BYTES>::new(copy, MODULE_COPIES);
    let code = segment.has_readable_code().then_some(&memory);
    let from_tables = || copied_row_at(&memory, segment.eh_frame_hdr()?, key.address());
    (build::in_module(key, frame, source, code, from_tables), !has_failed.get())
}

#[inline(never)]
fn generated(key: Key) -> Result<Interval, Partial> {
    // A few instructions of a new library run before it can report itself. A load that fails reports
    // nothing, which is why only one sample is taken to be of this kind.
    if local().expects_new_code.replace(false) {
        return Ok(Interval::single(key, NEW_LIBRARY_FRAME, Rule::of(Shape::Missing)));
    }
    let code = Window::<_, GENERATED_WINDOW_BYTES>::new(copy_from, GENERATED_COPIES);
    build::in_generated_code(key, &code)
}
