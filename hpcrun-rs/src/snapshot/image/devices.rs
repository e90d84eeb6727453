//! An image's work on devices, in the collector's rounds and in its record.

use super::Image;
use crate::snapshot::SnapshotContext;
use crate::snapshot::devices::{Devices, Life, Seen};
use crate::snapshot::metrics::Metrics;
use libsampler::profile::Track;

impl Image {
    fn devices<'a>(&'a mut self, context: &'a mut SnapshotContext) -> (&'a mut Devices, Seen<'a>) {
        let seen = Seen {
            region: self.memory.region(),
            threads: &self.threads,
            generated: &self.generated,
            start_ns: self.start_ns,
            host: &context.host,
            node: &mut context.devices,
            traces: context.plan.trace.then_some(&mut self.traces),
        };
        (&mut self.devices, seen)
    }

    pub(super) fn follow_devices(&mut self, context: &mut SnapshotContext) {
        if self.devices.has_news(self.memory.region()) {
            self.catch_up_with_trees(context);
        }
        let (devices, mut seen) = self.devices(context);
        devices.follow(&mut seen, false);
    }

    /// The memory must be mapped, and the trees read.
    pub(super) fn record_devices(
        &mut self,
        (tracks, metrics): (&mut Vec<Track>, &mut Metrics),
        life: Life,
        context: &mut SnapshotContext,
    ) {
        let (devices, mut seen) = self.devices(context);
        devices.follow(&mut seen, life.is_over);
        devices.add_to(tracks, metrics, seen, life);
    }
}
