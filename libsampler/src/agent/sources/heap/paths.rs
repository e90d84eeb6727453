//! The record of each call path that allocates.

use crate::agent::loader::redirect::Call;
use crate::agent::record::handler::table::Table;
use crate::agent::record::{self, Metric, Thread, store};
use crate::agent::sources::capture_caller;
use crate::shared::HeapPath;
use crate::{cycles, metric};
use core::sync::atomic::Ordering::Relaxed;

/// Its cells stay empty. They only mark where in a tree each path ends.
static MARK: Metric = Metric::new();
/// By the offset of that cell.
static PATHS: Table<HeapPath, 1024> = Table::new();

pub fn start() {
    PATHS.clear();
    record::declare(&MARK, &metric::HEAP_ALLOCATED);
    store::header().heap.start_cycles.store(cycles::now(), Relaxed);
    // While there is surely room for it.
    record_of(0, 0);
}

fn record_of(thread: u32, cell: u32) -> Option<u32> {
    let key = [cell.into(), 0];
    let known = PATHS.find(key);
    let path = known.or_else(|| PATHS.find_or_add(key))?;
    let offset = store::region().offset_of(path);
    if known.is_none() {
        path.thread.store(thread, Relaxed);
        path.cell.store(cell, Relaxed);
        store::publish(&store::header().heap.paths, (offset, path));
    }
    Some(offset)
}

/// The offset of the record for the path of this call.
pub fn capture(call: &Call) -> Option<u32> {
    let thread = store::region().offset_of(Thread::current()?.record());
    let found = record::with_recorder_aside(|recorder| {
        let site = capture_caller(recorder, call);
        record_of(thread, recorder.counter(site, &MARK)?.offset())
    });
    found.or_else(|| record_of(0, 0))
}

pub fn add_allocated(path: u32, bytes: u64, allocations: u64, is_drawn: bool) {
    if let Some(path) = store::region().get::<HeapPath>(path) {
        path.samples.fetch_add(is_drawn.into(), Relaxed);
        path.allocated.fetch_add(bytes, Relaxed);
        path.allocations.fetch_add(allocations, Relaxed);
    }
}

pub fn change(path: u32, bytes: i64) {
    let path = store::region().get::<HeapPath>(path);
    path.inspect(|path| path.change(&store::header().heap, bytes, cycles::now()));
}
