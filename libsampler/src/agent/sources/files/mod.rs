//! Counts each file's calls, bytes and time where libc hands them to the kernel, so that a byte counts
//! once however many libraries it has passed through.
//!
//! This runs in every program, in its signal handlers, on its fibers and in its children of `vfork`.
//! So it takes no lock, uses little stack, and keeps nothing across the real call, which may be
//! cancelled, jumped out of, or interrupted by a handler that forks.

mod descriptors;
mod draws;
mod names;
mod stdio;
mod table;
mod tallies;
mod wrappers;

use super::handler::{Links, Sampler};
use super::{Change, Source};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::Object;
use crate::agent::record::{Thread, store};
use crate::agent::system::Descriptor;
use crate::shared::parse_kernel_counts;
use core::sync::atomic::Ordering::Relaxed;

pub use descriptors::{forget, forget_all};
pub use stdio::count_unflushed;

pub struct Files;

impl Links for Files {}
impl Sampler for Files {}

impl Source for Files {
    fn start() {
        descriptors::start();
        names::start();
        tallies::start();
        draws::start();
        note_kernel_counts();
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        if change == Change::Began {
            tallies::begin_thread(thread);
            draws::begin_thread(thread);
        }
    }

    fn on_object(image: Image, object: Object) {
        match object.is_libc() {
            true => stdio::adopt(image, object),
            false => table::adopt(image, object),
        }
    }
}

/// They last through `exec`. A forked child's start at 0.
fn note_kernel_counts() {
    let header = store::header();
    let read = || {
        // Those of a process take in the children that it has waited for.
        let had_children = header.children_cpu_at_start_ns.load(Relaxed) != 0;
        let path = if had_children { c"/proc/thread-self/io" } else { c"/proc/self/io" };
        let mut text = [0; 64];
        let len =
            Descriptor::open(path, libc::O_RDONLY).and_then(|file| file.read(&mut text)).ok()?;
        parse_kernel_counts(&text).map(|[read, written]| [read + len as u64, written])
    };
    if let Some(counts) = if header.forked.load(Relaxed) != 0 { Some([0; 2]) } else { read() } {
        header.files.kernel_at_start.iter().zip(counts).for_each(|(it, n)| it.store(n, Relaxed));
        header.files.can_reconcile.store(1, Relaxed);
    }
}
