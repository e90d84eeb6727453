//! A process's metrics, as its agent describes them.

use super::memory::{list, text};
use libsampler::metric;
use libsampler::profile::{Accuracy, Combine, Metric, Role, Unit};
use libsampler::shared::{Kind, MetricRecord, Region};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The places of the metrics that are squared with the kernel's own counts.
pub const CPU: u16 = 0;
pub const KERNEL: u16 = 1;
pub const FAULTS: u16 = 2;

#[derive(Clone)]
pub struct Metrics {
    /// As the record lists them.
    pub listed: Vec<Metric>,
    /// By the kind of its cells. One that no cell has needed yet has no place.
    declared: BTreeMap<u8, (Rc<Metric>, Option<u16>)>,
}

impl Metrics {
    pub fn read(region: Region) -> Self {
        let listed = [metric::CPU, metric::KERNEL, metric::FAULTS].map(Metric::from).into();
        let mut metrics = Self { listed, declared: BTreeMap::new() };
        for (_, record) in list::<MetricRecord>(region, &region.header().metrics) {
            let Some(metric) = describe(region, record) else { continue };
            let kind = Kind(record.kind.load(Relaxed) as u8);
            metrics.listed.iter_mut().filter(|it| it.name == metric.name).for_each(|it| {
                it.clone_from(&metric);
            });
            metrics.declared.insert(kind.0, (metric.into(), None));
            if record.always_listed.load(Relaxed) != 0 {
                metrics.of_cells(kind);
            }
        }
        metrics
    }

    /// The place of the metric that cells of this kind hold, and how its values combine.
    pub fn of_cells(&mut self, kind: Kind) -> Option<(u16, Combine)> {
        let (metric, known) = self.declared.get_mut(&kind.0)?;
        Some((*known.get_or_insert_with(|| place(&mut self.listed, metric)), metric.combine))
    }

    /// Finds or adds a metric that the collector measures itself.
    pub fn place(&mut self, metric: &Metric) -> u16 {
        place(&mut self.listed, metric)
    }
}

fn place(listed: &mut Vec<Metric>, metric: &Metric) -> u16 {
    let known = listed.iter().position(|known| known.name == metric.name);
    known.unwrap_or_else(|| {
        listed.push(metric.clone());
        listed.len() - 1
    }) as u16
}

/// `None` for a record that the program has overwritten.
fn describe(region: Region, record: &MetricRecord) -> Option<Metric> {
    let code = |word: &AtomicU32| u64::from(word.load(Relaxed));
    let optional = |span| Some(text(region, span)).filter(|text| !text.is_empty());
    Some(Metric {
        name: optional(&record.name)?,
        unit: Unit::from_code(code(&record.unit))?,
        counted: optional(&record.counted),
        role: Role::from_code(code(&record.role))?,
        accuracy: Accuracy::from_code(code(&record.accuracy))?,
        combine: Combine::from_code(code(&record.combine))?,
        keys: optional(&record.keys),
        source: text(region, &record.source),
        period: record.period.load(Relaxed),
        caveat: optional(&record.caveat),
        description: text(region, &record.description),
    })
}
