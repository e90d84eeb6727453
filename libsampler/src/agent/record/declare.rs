//! Tells the collector what the numbers in the trees stand for.

use super::handler::Metric;
use super::store;
use crate::agent::loader::redirect::Object;
use crate::agent::system::text::Text;
use crate::frame::FrameKind;
use crate::metric::Descriptor;
use crate::shared::{Kind, MetricRecord, NameRecord};
use core::sync::atomic::Ordering::Relaxed;

/// Adds a metric that is listed once it has a value. Declare each from `Source::start`.
pub fn declare(metric: &Metric, descriptor: &Descriptor) {
    declare_with(metric, descriptor, |_| {});
}

/// The same, where `amend` fills in what is only known at run time.
pub fn declare_with(metric: &Metric, descriptor: &Descriptor, amend: impl FnOnce(&MetricRecord)) {
    let list = &store::header().metrics;
    let earlier = store::region().list::<MetricRecord>(list).count();
    let Some(kind) = Kind::of_metric(earlier) else { return };
    let Some((offset, record)) = store::allocate::<MetricRecord>() else { return };
    record.describe(kind, descriptor, |span, text| store::save(span, text.bytes()));
    amend(record);
    store::publish(list, (offset, record));
    metric.set(kind);
}

/// Stores a text for `Label::Name` or `Label::TextKey`. `None` if the shared memory is full.
pub fn name(kind: FrameKind, text: impl Iterator<Item = u8> + Clone) -> Option<u32> {
    let (offset, record) = store::allocate::<NameRecord>()?;
    record.kind.store(kind as u32, Relaxed);
    store::save(&record.text, text);
    Some(offset)
}

/// Puts a sentence about an object in the profile.
pub fn note_about(object: Object, predicate: &str) {
    const NOTE_BYTES: usize = 384;
    let subject = if object.is_executable() { b"The executable" } else { object.file_name() };
    let sentence = subject.iter().chain(b" ").chain(predicate.as_bytes());
    store::note(Text::<NOTE_BYTES>::of(sentence.copied()).as_bytes());
}
