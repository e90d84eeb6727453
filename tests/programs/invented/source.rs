//! A source that the agent does not have: the microseconds that a program asks `usleep` for, by path
//! and by length. It also panics wherever a source can.

use super::handler::{Links, Sampler};
use super::{Change, Source};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{Call, Caller, Hook, Object};
use crate::agent::record::{self, Metric, Recorder, Site, Thread};
use crate::agent::system::machine::{Origin, linked_call::observe_with_origin};
use crate::frame::FrameKind;
use crate::metric::{Accuracy, Combine, Descriptor, Role, Unit};
use crate::shared::Label;

const NAPS: Descriptor = Descriptor {
    name: "naps",
    unit: Unit::Count,
    counted: Some("winks"),
    role: Role::Other,
    accuracy: Accuracy::Exact,
    combine: Combine::Sum,
    keys: Some("length"),
    source: "usleep",
    caveat: Some("as asked for"),
    description: "Sleep that the program asked for",
};

static METRIC: Metric = Metric::new();

pub struct Naps;

impl Links for Naps {}

impl Sampler for Naps {
    fn on_time(_: &'static Thread, recorder: &mut Recorder, site: Site, _: u64) -> Site {
        assert!(recorder.samples() != 3);
        site
    }
}

impl Source for Naps {
    fn start() {
        record::declare(&METRIC, &NAPS);
    }

    fn on_thread(_: &'static Thread, change: Change) {
        assert!(change != Change::Ending);
    }

    fn on_object(image: Image, object: Object) {
        assert!(!object.file_name().starts_with(b"libm.so"));
        let Some(caller) = Caller::of(image, object) else { return };
        for import in object.imports().filter(|import| import.name() == c"usleep") {
            if let Ok(real) = caller.resolve(&import) {
                caller.redirect(&import, real.address, on_call, ());
            }
        }
    }
}

#[unsafe(naked)]
extern "C" fn on_call(_: &'static Hook<()>, _: Call) -> usize {
    observe_with_origin!(count)
}

extern "C" fn count(hook: &'static Hook<()>, call: Call, origin: &Origin) -> usize {
    let micros = u64::from(call.argument(0) as u32);
    record::with_recorder(|recorder| {
        assert!(micros != 0);
        let (caller, _) = recorder.capture::<Naps>(&origin.registers());
        let operation = record::name(FrameKind::Operation, "doze".bytes())?;
        let site = recorder.below(caller, Label::Name(operation))?;
        let length = match micros {
            ..1000 => Label::NumberKey(micros),
            _ => Label::TextKey(record::name(FrameKind::Marker, "long".bytes())?),
        };
        let keyed = recorder.below(site, length)?;
        let counter = recorder.add(keyed, &METRIC, micros)?;
        recorder.note_span(counter, micros * 1000);
        Some(())
    });
    hook.target
}
