//! What was measured. Analyses ask for a metric by its role, and only users by its name.

use super::{MetricId, Profile, Role};

impl MetricId {
    /// Every profile's first metric has the role of CPU time.
    pub const CPU: Self = Self(0);
}

impl Profile {
    /// The metric of this name, in any letter case.
    pub fn metric_named(&self, name: &str) -> Option<MetricId> {
        self.metrics.ids().find(|&id| self.metrics[id].name.eq_ignore_ascii_case(name))
    }

    pub fn metrics_for(&self, role: Role) -> impl Iterator<Item = MetricId> {
        self.metrics.ids().filter(move |&id| self.metrics[id].role == role)
    }

    /// For a role that one metric has at most, such as kernel time.
    pub fn metric_for(&self, role: Role) -> Option<MetricId> {
        self.metrics_for(role).next()
    }
}
