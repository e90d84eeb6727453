//! Brings the estimates from a thread's kept meetings to the known length of its timed calls.
//!
//! A call that completes a send and a receive is kept if either is. Where the two have different numbers,
//! that makes it count twice. So an excess is first taken from the sites whose calls can have both.

use super::{Attendance, Stop};
use crate::model::{ContextId, Profile, ThreadId};
use std::collections::BTreeMap;

/// Nanoseconds at one site: by all its kept calls, and by those that were kept for each direction.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub all: f64,
    directed: [f64; 2],
    has_both: bool,
}

impl Estimate {
    pub fn new(profile: &Profile, counted: ContextId) -> Self {
        const TWO_WAY: [&str; 5] = ["Waitall", "Waitsome", "Testall", "Testsome", "Sendrecv"];
        let function = profile.site_at(counted).map_or("", |it| &profile.call_sites[it].function);
        Self {
            all: 0.0,
            directed: [0.0; 2],
            has_both: TWO_WAY.iter().any(|it| function.contains(it)),
        }
    }

    pub fn add(&mut self, all: f64, [sending, receiving]: [f64; 2]) {
        self.all += all;
        self.directed = [self.directed[0] + sending, self.directed[1] + receiving];
    }

    /// What remains if every call has both directions.
    fn least(self) -> f64 {
        if self.has_both { self.directed[0].max(self.directed[1]).min(self.all) } else { self.all }
    }
}

#[derive(Clone, Copy)]
pub struct Fit {
    /// The part of what may have been counted twice that was not.
    distinct: f64,
    factor: f64,
}

impl Fit {
    pub fn apply(self, estimate: Estimate) -> f64 {
        self.factor * (estimate.least() + self.distinct * (estimate.all - estimate.least()))
    }
}

/// Also adds the time that the thread's timed calls took at each site.
pub fn calibrate(
    profile: &Profile,
    thread: ThreadId,
    attendance: &Attendance,
    durations: &mut BTreeMap<Stop, f64>,
) -> Fit {
    let mut sites = BTreeMap::<ContextId, Estimate>::new();
    for call in attendance.visits.chunk_by(|a, b| a.entered == b.entered) {
        let mut chances = [0.0_f32; 2];
        call.iter().for_each(|it| chances[it.direction()] = chances[it.direction()].max(it.chance));
        let length = (call[0].left - call[0].entered) as f64;
        let sum = |chance: f32| if chance > 0.0 { length / f64::from(chance) } else { 0.0 };
        sites
            .entry(call[0].site)
            .or_insert_with_key(|&site| Estimate::new(profile, site))
            .add(sum(chances[0].max(chances[1])), chances.map(sum));
    }
    let least: f64 = sites.values().map(|it| it.least()).sum();
    let all: f64 = sites.values().map(|it| it.all).sum();
    let is_whole = attendance.visits.iter().all(|it| it.chance == 1.0);
    let known = attendance.timed_ns as f64;
    let fit = if is_whole || all == 0.0 {
        Fit { distinct: 1.0, factor: 1.0 }
    } else if known >= all {
        Fit { distinct: 1.0, factor: known / all }
    } else if known <= least {
        Fit { distinct: 0.0, factor: known / least }
    } else {
        Fit { distinct: (known - least) / (all - least), factor: 1.0 }
    };
    durations.extend(sites.into_iter().map(|(site, it)| ((thread, site), fit.apply(it))));
    fit
}
