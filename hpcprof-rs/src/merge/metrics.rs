//! One list of metrics for processes that may each have measured different things.

use crate::model::{Accuracy, Combine, Metric, MetricId, Role, Table, Unit};
use crate::printable::printable;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Metrics that agree in all of this are one. They are listed in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Identity {
    has_no_role: bool,
    role: Role,
    name: String,
    unit: Unit,
    counted: Option<String>,
    combine: Combine,
    keys: Option<String>,
}

/// All that processes have said about one metric.
#[derive(Default, Serialize, Deserialize)]
struct Variants {
    is_estimated: bool,
    sources: BTreeSet<String>,
    periods: BTreeSet<u64>,
    caveats: BTreeSet<String>,
    descriptions: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Metrics(BTreeMap<Identity, Variants>);

/// Analyses add up the metrics that they ask for, and take their units for granted.
fn can_fill_its_role(metric: &Metric) -> bool {
    let unit = match metric.role {
        Role::Other | Role::Event => metric.unit,
        Role::DeviceTime | Role::DeviceIdleBlame => Unit::Nanoseconds,
        Role::DeviceCalls => Unit::Count,
        Role::DeviceBytes => Unit::Bytes,
        Role::CpuTime | Role::KernelTime | Role::ElapsedTime => Unit::Nanoseconds,
        Role::IdleBlame | Role::Blame | Role::BlockedTime | Role::CpuWait => Unit::Nanoseconds,
        Role::GilBlame => Unit::Nanoseconds,
        Role::Faults | Role::CommunicationCalls => Unit::Count,
        Role::SharedFaults => Unit::Count,
        Role::RankWait | Role::WaitBlame => Unit::Nanoseconds,
        Role::ReadBytes | Role::WrittenBytes | Role::HeapAllocated => Unit::Bytes,
        Role::HeapPeak | Role::HeapAtExit | Role::HeapGrowth => Unit::Bytes,
        Role::FileCalls | Role::HeapAllocations => Unit::Count,
        Role::FileTime => Unit::Nanoseconds,
        Role::SentMessages | Role::FetchedMessages => Unit::Count,
        Role::CommunicationBytes | Role::SentBytes | Role::FetchedBytes => Unit::Bytes,
    };
    metric.unit == unit && metric.combine == Combine::Sum
}

impl Identity {
    fn of(metric: &Metric) -> Self {
        let role = if can_fill_its_role(metric) { metric.role } else { Role::Other };
        Self {
            has_no_role: role == Role::Other,
            role,
            name: printable(&metric.name),
            unit: metric.unit,
            counted: metric.counted.as_ref().map(printable),
            combine: metric.combine,
            keys: metric.keys.as_ref().map(printable),
        }
    }
}

impl Metrics {
    pub fn add(&mut self, metric: &Metric) {
        let variants = self.0.entry(Identity::of(metric)).or_default();
        variants.is_estimated |= metric.accuracy == Accuracy::Estimated;
        variants.sources.insert(printable(&metric.source));
        variants.periods.insert(metric.period);
        variants.caveats.extend(metric.caveat.iter().map(printable));
        variants.descriptions.insert(printable(&metric.description));
    }

    pub fn join(&mut self, other: Self) {
        for (identity, more) in other.0 {
            let variants = self.0.entry(identity).or_default();
            variants.is_estimated |= more.is_estimated;
            variants.sources.extend(more.sources);
            variants.periods.extend(more.periods);
            variants.caveats.extend(more.caveats);
            variants.descriptions.extend(more.descriptions);
        }
    }

    /// It starts with CPU time, whether or not that was measured.
    pub fn table(&mut self) -> Table<MetricId, Metric> {
        if self.0.keys().all(|it| it.role != Role::CpuTime) {
            self.add(&Metric { source: String::new(), ..libsampler::metric::CPU.into() });
        }
        let list = |texts: &BTreeSet<String>| Vec::from_iter(texts.iter().cloned()).join("; ");
        let metric = |(it, variants): (&Identity, &Variants)| Metric {
            name: it.name.clone(),
            unit: it.unit,
            counted: it.counted.clone(),
            role: it.role,
            accuracy: if variants.is_estimated { Accuracy::Estimated } else { Accuracy::Exact },
            combine: it.combine,
            keys: it.keys.clone(),
            source: list(&variants.sources),
            period: *variants.periods.first().filter(|_| variants.periods.len() == 1).unwrap_or(&0),
            caveat: (!variants.caveats.is_empty()).then(|| list(&variants.caveats)),
            description: variants.descriptions.last().cloned().unwrap_or_default(),
        };
        self.0.iter().map(metric).collect()
    }

    /// The place in [`Self::table`].
    pub fn id(&self, metric: &Metric) -> Option<MetricId> {
        let identity = Identity::of(metric);
        self.0.keys().position(|known| *known == identity).map(|index| MetricId(index as u32))
    }
}
