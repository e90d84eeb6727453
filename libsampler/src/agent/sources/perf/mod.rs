//! The perf events of `-e`, and the kind of memory that each sampled page fault touched.

mod events;
mod handler;
mod mappings;

pub use handler::Perf;

use super::{Change, Source};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::Object;
use crate::agent::record::{self, Thread, store};
use crate::agent::system::process;
use crate::event::Rate;
use crate::metric::{self, Descriptor, Unit};
use crate::settings;
use handler::{METRICS, RINGS};

impl Source for Perf {
    fn start() {
        for (nth, (event, handle)) in events::requested().zip(&METRICS).enumerate() {
            RINGS.reserve();
            let unit = if event.is_clock() { Unit::Nanoseconds } else { Unit::Count };
            record::declare_with(handle, &Descriptor { unit, ..metric::EVENT }, |record| {
                record.list_always(if let Rate::Period(period) = event.rate { period } else { 0 });
                let spans = [&record.name, &record.source, &record.caveat];
                for (span, key) in spans.into_iter().zip(settings::EVENT_TEXTS) {
                    let text = process::settings().all(key).nth(nth);
                    text.into_iter().for_each(|text| store::save(span, text));
                }
            });
        }
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        let Some(rings) = RINGS.of(thread) else { return };
        match change {
            Change::Began => mappings::stack_began(thread.stack()),
            Change::Signalling(true) => events::open(rings, thread.record()),
            Change::Signalling(false) | Change::Gone => events::close(rings),
            Change::Ending => mappings::stack_ended(thread.stack()),
            Change::Silenced => events::silence(rings),
            Change::LeftInParent => events::forget(rings),
        }
    }

    fn on_object(image: Image, object: Object) {
        mappings::adopt(image, object);
    }

    fn on_objects_changed() {
        mappings::objects_changed();
    }
}
