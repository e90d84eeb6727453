//! Quotients of hardware events, such as instructions per cycle.

use crate::model::{MetricId, Profile, Role};

/// One metric over another.
pub struct Rate {
    pub name: String,
    pub part: MetricId,
    pub whole: MetricId,
    scale: f64,
}

impl Rate {
    pub fn of(&self, part: u64, whole: u64) -> Option<f64> {
        (whole > 0).then(|| self.scale * part as f64 / whole as f64)
    }
}

/// For a view of elapsed time, the parts of that.
pub fn parts_of(profile: &Profile, whole: MetricId) -> Vec<Rate> {
    let parts = [
        ("kernel %", Role::KernelTime),
        ("blocked %", Role::BlockedTime),
        ("no CPU %", Role::CpuWait),
    ];
    let has_parts = profile.metrics[whole].role == Role::ElapsedTime
        && profile.metric_for(Role::BlockedTime).is_some();
    let rate = |(name, role): (&str, _)| {
        Some(Rate { name: name.into(), part: profile.metric_for(role)?, whole, scale: 100.0 })
    };
    parts.into_iter().filter(|_| has_parts).filter_map(rate).collect()
}

/// The rates whose inputs were counted. A clock that stood in for an event is no input.
pub fn available(profile: &Profile) -> Vec<Rate> {
    let counted = |events: &[&str]| {
        let is_one = |source: &str| events.iter().any(|event| event.eq_ignore_ascii_case(source));
        profile.metrics_for(Role::Event).find(|&id| is_one(&profile.metrics[id].source))
    };
    let instructions = counted(&["instructions"]);
    let ipc = instructions.zip(counted(&["cycles", "cpu-cycles"]));
    let ipc = ipc.map(|(part, whole)| Rate { name: "IPC".into(), part, whole, scale: 1.0 });
    let misses = profile.metrics_for(Role::Event).filter_map(|part| {
        let stem = profile.metrics[part].source.strip_suffix("-misses")?;
        let accesses =
            ["s", "es", "-references", "-instructions"].map(|end| format!("{stem}{end}"));
        Some(match counted(&accesses.each_ref().map(String::as_str)) {
            Some(whole) => Rate { name: format!("{stem} miss %"), part, whole, scale: 100.0 },
            None => {
                Rate { name: format!("{stem} MPKI"), part, whole: instructions?, scale: 1000.0 }
            }
        })
    });
    ipc.into_iter().chain(misses).collect()
}
