//! Samples allocations under `-e HEAP`, and follows each sampled block until it is freed. Without that
//! flag nothing is wrapped.

mod blocks;
mod mappings;
mod paths;
mod sampling;
mod table;
mod wrappers;

use super::handler::{Links, Sampler};
use super::{Change, Source};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::Object;
use crate::agent::record::Thread;

pub struct Heap;

impl Links for Heap {}
impl Sampler for Heap {}

impl Source for Heap {
    fn start() {
        if sampling::start() {
            paths::start();
            wrappers::BLOCKS.clear();
            mappings::start();
        }
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        if change == Change::Began {
            sampling::begin_thread(thread);
        }
    }

    fn on_object(image: Image, object: Object) {
        if sampling::is_wanted() {
            table::adopt(image, object);
        }
    }
}
