//! Keeps the handler's map of code in step with the loader.

mod known;

use super::elf::{self, Image};
use super::handler::code_map::{self, Removed, Segment};
use super::link_map;
use crate::agent::system::{self, signals};
use crate::frame::{Frame, Marker};
use crate::unwind::Tables;
use core::ops::ControlFlow;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

/// Whoever keeps something for each module.
pub trait Watcher {
    /// The number by which frames refer to a new object, or `None` if there is no room for it.
    fn number(image: Image, unloadable: bool) -> Option<u16>;
    fn out_of_room();
    fn code_removed(code: Removed);
    /// After each batch of changes, with the loader's list lock still held.
    fn objects_changed();
}

/// For each slot of the code map, the [`known::identity`] of the object that it is part of, or 0.
static OWNERS: [AtomicUsize; code_map::SLOTS] = [const { AtomicUsize::new(0) }; _];
/// The loader's counts at the last refresh.
static LOADS: AtomicU64 = AtomicU64::new(0);
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// A child would inherit the loader's list lock from a thread that forks while we hold it.
static FORKS: AtomicU32 = AtomicU32::new(0);
static HOLDERS: AtomicU32 = AtomicU32::new(0);

pub extern "C" fn pause_for_fork() {
    FORKS.fetch_add(1, SeqCst);
    system::wait_until(|| HOLDERS.load(SeqCst) == 0);
}

pub extern "C" fn resume_after_fork() {
    FORKS.fetch_sub(1, SeqCst);
}

pub fn resume_in_child() {
    FORKS.store(0, Relaxed);
    HOLDERS.store(0, Relaxed);
    code_map::forget_other_threads();
}

/// Runs `work` under the loader's list lock, which also keeps other threads out of this module.
/// It gets the first object.
pub fn with_list_locked(mut work: impl FnMut(Image)) {
    HOLDERS.fetch_add(1, SeqCst);
    if FORKS.load(SeqCst) != 0 {
        HOLDERS.fetch_sub(1, SeqCst);
        system::wait_until(|| FORKS.load(SeqCst) == 0);
        HOLDERS.fetch_add(1, SeqCst);
    }
    elf::each_image(|first| {
        work(first);
        ControlFlow::Break(())
    });
    HOLDERS.fetch_sub(1, SeqCst);
}

/// Catches up with whatever has been loaded or unloaded.
pub fn refresh<W: Watcher>() {
    with_list_locked(|first| {
        let (loads, unloads) = (first.loads, first.changes - first.loads);
        let earlier_loads = LOADS.swap(loads, Relaxed);
        let (any_new, any_gone) =
            (earlier_loads != loads, UNLOADS.swap(unloads, Relaxed) != unloads);
        if !any_new && !any_gone {
            return;
        }
        // Our caller is part of a new object, so a sample could not be unwound until this is done.
        signals::mask::postponing_samples(|| {
            // The old go first, since the new may have their addresses.
            if any_gone {
                each_loaded(first, |image| known::keep(image, any_new));
                known::sweep(remove::<W>);
            }
            if any_new {
                each_loaded(first, |image| {
                    if !known::contains(image) && add::<W>(image, earlier_loads != 0).is_none() {
                        W::out_of_room();
                    }
                });
            }
        });
        W::objects_changed();
    });
}

fn each_loaded(first: Image, visit: impl Fn(Image)) {
    elf::each_image(|image| {
        visit(image);
        ControlFlow::Continue(())
    });
    link_map::in_other_namespaces(first).for_each(visit);
}

fn slots_of(owner: usize) -> impl Iterator<Item = usize> {
    (0..code_map::len()).filter(move |&slot| OWNERS[slot].load(Relaxed) == owner)
}

fn remove<W: Watcher>(owner: usize) {
    for slot in slots_of(owner) {
        OWNERS[slot].store(0, Relaxed);
        code_map::remove(slot).into_iter().for_each(W::code_removed);
    }
}

fn add<W: Watcher>(image: Image, unloadable: bool) -> Option<()> {
    known::add(image)?;
    let module = W::number(image, unloadable)?;
    let tables = load_tables(image);
    for header in image.segments(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_X != 0) {
        let slot = slots_of(0).next().unwrap_or(code_map::len());
        OWNERS.get(slot)?.store(known::identity(image), Relaxed);
        let range = image.range(header);
        // SAFETY: the loader keeps what it loaded before our first refresh.
        unsafe {
            let (code, bias) = (image.contents(header), image.bias);
            code_map::insert(
                slot,
                Segment {
                    start: range.start,
                    end: range.end,
                    bias,
                    module,
                    unloadable,
                    code,
                    tables,
                },
            );
        }
    }
    Some(())
}

/// Finds the object's unwind tables and reads them in: on a parallel file system, a page fault in
/// the handler would stall it as badly as any system call.
fn load_tables(image: Image<'_>) -> Option<Tables<'_>> {
    let eh_frame_hdr = image.contents(image.segments(libc::PT_GNU_EH_FRAME).next()?)?;
    let (start, last_entry) = Tables::locate(eh_frame_hdr)?;
    let eh_frame = image.mapped(start, u64::MAX)?;
    let page = system::page_size();
    let used = eh_frame
        .bytes
        .iter()
        .take((last_entry.wrapping_sub(start) as usize).saturating_add(2 * page));
    // SAFETY: a reference is valid to read.
    used.step_by(page).for_each(|byte| _ = unsafe { core::ptr::read_volatile(byte) });
    Some(Tables { eh_frame_hdr, eh_frame })
}

/// The module and link-time address of a run-time address.
pub fn frame_at(address: u64) -> Frame {
    code_map::find(address)
        .map_or(Frame::Marker(Marker::GeneratedCode), |(_, segment)| segment.frame(address))
}
