//! How the agent describes a metric to the collector, which copies the description as it is.

use super::{Kind, Span, plain};
use crate::metric::Descriptor;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// A [`Descriptor`], with its enums as their codes. An empty text is none.
#[repr(C)]
pub struct MetricRecord {
    pub older: AtomicU32,
    /// The [`Kind`] of its cells.
    pub kind: AtomicU32,
    pub unit: AtomicU32,
    pub role: AtomicU32,
    pub accuracy: AtomicU32,
    pub combine: AtomicU32,
    /// 1 if a profile lists it even when it has no value.
    pub always_listed: AtomicU32,
    /// The amount that one sample stands for, or 0 where that varies.
    pub period: AtomicU64,
    pub name: Span,
    pub counted: Span,
    pub keys: Span,
    pub source: Span,
    pub caveat: Span,
    pub description: Span,
}
plain!(MetricRecord, older);

impl MetricRecord {
    /// `save` stores a text.
    pub fn describe(&self, kind: Kind, descriptor: &Descriptor, save: impl Fn(&Span, &str)) {
        let Descriptor { unit, role, accuracy, combine, .. } = *descriptor;
        let codes = [kind.0, unit as u8, role as u8, accuracy as u8, combine as u8];
        let places = [&self.kind, &self.unit, &self.role, &self.accuracy, &self.combine];
        places.into_iter().zip(codes).for_each(|(place, code)| place.store(code.into(), Relaxed));
        let texts = [
            (&self.name, Some(descriptor.name)),
            (&self.counted, descriptor.counted),
            (&self.keys, descriptor.keys),
            (&self.source, Some(descriptor.source)),
            (&self.caveat, descriptor.caveat),
            (&self.description, Some(descriptor.description)),
        ];
        texts.into_iter().for_each(|(span, text)| save(span, text.unwrap_or_default()));
    }

    pub fn list_always(&self, period: u64) {
        self.always_listed.store(1, Relaxed);
        self.period.store(period, Relaxed);
    }
}
