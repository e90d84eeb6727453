//! A thread's contexts and a process's size over time, in a bounded number of points.

use libsampler::profile::{Moment, Resident};

/// A process's threads share the first. Each may keep between the other two.
const POINTS_PER_PROCESS: usize = 16_384;
const FEWEST_POINTS: usize = 256;
const MOST_POINTS: usize = 2048;
/// Times are kept to this part of a point's usual weight, and never more exactly than the second.
const STEPS_PER_POINT: u64 = 8;
const LEAST_STEP_NS: u64 = 100_000;
const LEAST_STEP_OF_SPANS_NS: u64 = 1000;

const MOST_SIZES: usize = 512;
/// A size is read after this part of the process's age, within these bounds, and is kept if it has
/// changed by more than the last part.
const READINGS_PER_AGE: u64 = 20;
const READING_PAUSE_NS: [u64; 2] = [80_000_000, 2_000_000_000];
const LEAST_CHANGE_DIVISOR: u64 = 200;

/// A [`Moment`] on `CLOCK_MONOTONIC`.
#[derive(Clone, Copy)]
pub struct Point {
    pub end_ns: u64,
    pub node: u32,
    pub weight_ns: u64,
    /// Whether it was seen there at its end, as by a sample. Otherwise it lasted about until then.
    pub is_sample: bool,
}

#[derive(Default)]
pub struct Timeline {
    /// Samples and waits become known out of order.
    pending: Vec<Point>,
    points: Vec<Point>,
    /// Neighbours that both weigh less are joined.
    least_ns: u64,
    /// Its points are not samples but exact spans, so even a short gap between two is real.
    has_spans: bool,
}

impl Timeline {
    pub fn of_spans() -> Self {
        Self { has_spans: true, ..Self::default() }
    }

    fn least_step_ns(&self) -> u64 {
        if self.has_spans { LEAST_STEP_OF_SPANS_NS } else { LEAST_STEP_NS }
    }

    pub fn add(&mut self, point: Point) {
        self.pending.extend((point.weight_ns > 0).then_some(point));
    }

    /// Those that were added since it last settled, in order.
    pub fn pending(&mut self) -> &[Point] {
        self.pending.sort_unstable_by_key(|point| point.end_ns);
        &self.pending
    }

    /// Call this when nothing earlier can come any more. The process has so many `threads`.
    pub fn settle(&mut self, threads: usize) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.sort_unstable_by_key(|point| point.end_ns);
        pending.into_iter().for_each(|point| self.push(point));
        let most = (POINTS_PER_PROCESS / threads.max(1)).clamp(FEWEST_POINTS, MOST_POINTS);
        while self.points.len() > most {
            self.least_ns =
                self.least_ns.saturating_add(self.least_ns / 4).max(self.least_step_ns());
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.push(point));
        }
    }

    /// Of two that are joined, each context has the chance of its weight, so none is favoured.
    fn push(&mut self, mut point: Point) {
        if let Some(last) = self.points.last_mut() {
            point.end_ns = point.end_ns.max(last.end_ns);
            let goes_on = !self.has_spans
                && point.node == last.node
                && point.end_ns - last.end_ns <= point.weight_ns / 2 * 3;
            if goes_on || last.weight_ns.max(point.weight_ns) <= self.least_ns {
                let weight_ns = last.weight_ns.saturating_add(point.weight_ns);
                let chosen =
                    if fastrand::u64(..weight_ns) < last.weight_ns { *last } else { point };
                *last =
                    Point { end_ns: point.end_ns, node: chosen.node, weight_ns, is_sample: false };
                return;
            }
        }
        self.points.push(point);
    }

    /// For a process that lived between these times.
    pub fn moments(&self, start_ns: u64, end_ns: u64) -> Vec<Moment> {
        let step_us = (self.least_ns / STEPS_PER_POINT).max(self.least_step_ns()) / 1000;
        let steps = |ns: u64| (ns / 500 / step_us).div_ceil(2);
        let moment = |point: &Point| Moment {
            end_us: steps(point.end_ns.min(end_ns).saturating_sub(start_ns)) * step_us,
            node: point.node,
            weight_us: steps(point.weight_ns).max(1) * step_us,
        };
        self.points.iter().map(moment).collect()
    }
}

#[derive(Default)]
pub struct Sizes {
    pub points: Vec<Resident>,
    next_reading_ns: u64,
    /// A point that follows sooner than this joins the one before it, which keeps the larger size.
    least_gap_us: u64,
}

impl Sizes {
    /// Calls `read` for the size in KiB, if that is due at the process's age.
    pub fn follow(&mut self, age_ns: u64, read: impl FnOnce() -> Option<u64>) {
        let Some(kibibytes) = (age_ns >= self.next_reading_ns).then(read).flatten() else { return };
        let [least, most] = READING_PAUSE_NS;
        self.next_reading_ns =
            age_ns.saturating_add((age_ns / READINGS_PER_AGE).clamp(least, most));
        self.push(Resident { time_us: age_ns / 1_000_000 * 1000, kibibytes });
        while self.points.len() > MOST_SIZES {
            self.least_gap_us = age_ns / 1000 / MOST_SIZES as u64 + self.least_gap_us * 2 + 1;
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.push(point));
        }
    }

    fn push(&mut self, point: Resident) {
        match self.points.last_mut() {
            Some(last) if point.time_us.saturating_sub(last.time_us) < self.least_gap_us => {
                last.kibibytes = last.kibibytes.max(point.kibibytes);
            }
            Some(last)
                if last.kibibytes.abs_diff(point.kibibytes)
                    <= last.kibibytes / LEAST_CHANGE_DIVISOR => {}
            _ => self.points.push(point),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    #[test]
    fn a_day_fits_and_keeps_its_phases_and_their_shares() {
        fastrand::seed(1);
        let (mut timeline, samples) = (Timeline::default(), 86_400 * 20);
        for nth in 1..=samples {
            // In the first half, one sample in four is in node 1.
            let node = if nth > samples / 2 { 2 + nth % 2 } else { u64::from(nth % 4 == 0) } as u32;
            timeline.add(Point {
                end_ns: nth * SECOND / 20,
                node,
                weight_ns: SECOND / 20,
                is_sample: true,
            });
            timeline.settle(1);
        }
        let moments = timeline.moments(0, u64::MAX);
        assert!((MOST_POINTS / 3..=MOST_POINTS).contains(&moments.len()), "{}", moments.len());
        let days = |pick: fn(&&Moment) -> bool| {
            moments.iter().filter(pick).map(|it| it.weight_us).sum::<u64>() as f64 / 86_400e6
        };
        assert!((days(|_| true) - 1.0).abs() < 0.03);
        assert!((days(|it| it.node == 1) - 0.125).abs() < 0.03);
        assert_eq!(days(|it| it.node >= 2 && it.end_us < 43_100_000_000), 0.0);
    }

    #[test]
    fn spans_keep_their_gaps_and_their_lengths() {
        let mut timeline = Timeline::of_spans();
        (1..=3).for_each(|nth| {
            timeline.add(Point { end_ns: nth * 9000, node: 0, weight_ns: 7000, is_sample: false })
        });
        timeline.settle(1);
        let moments = timeline.moments(0, u64::MAX);
        let spans = Vec::from_iter(moments.iter().map(|it| (it.end_us, it.weight_us)));
        assert_eq!(spans, [(9, 7), (18, 7), (27, 7)]);
    }

    #[test]
    fn a_brief_peak_of_memory_outlasts_thinning() {
        let mut sizes = Sizes::default();
        for second in 0..86_400 {
            let size = if second / 2 == 2500 { 9000 } else { 1000 + second / 2 % 2 * 100 };
            sizes.follow(second * SECOND, || Some(size));
        }
        let peak = sizes.points.iter().max_by_key(|point| point.kibibytes).unwrap();
        assert!(sizes.points.len() <= MOST_SIZES && peak.kibibytes == 9000);
        assert!((4000..=5001).contains(&(peak.time_us / 1_000_000)), "{peak:?}");
    }
}
