//! Did the runs take longer? Only their wall times decide that, whatever the samples say.

use super::statistics::{
    Interval, Series, UNKNOWN_NOISE, margin, mean, median, squares, two_sided,
};
use crate::analysis::ratio;
use serde::Serialize;

/// A run is an outlier if this many standard deviations part it from every other run. The deviation
/// is estimated from a handful of runs, so the usual three would often catch an ordinary one.
const ISOLATED: f64 = 6.0;
/// A run this close to another is no outlier, however well the others agree by chance.
const LEAST_GAP: f64 = 0.05;
/// More than one run in so many is the program's behaviour, and no accident.
const RUNS_AN_OUTLIER: usize = 5;
/// Runs made in turns are compared in pairs if that narrows the interval to this share. With fewer
/// pairs, chance alone would often do that.
const PAIRING_PAYS: f64 = 0.5;
const LEAST_PAIRS: usize = 5;

/// How the runs are best compared.
pub struct Method {
    /// The positions of the runs to leave out, on each side.
    pub outliers: [Vec<usize>; 2],
    /// Each new run against the base run of its turn, since the machine changed speed meanwhile.
    pub is_paired: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Slower,
    Faster,
    /// The 95% interval includes no change.
    WithinNoise,
    /// A side has no run that finished, and the times so far decide nothing.
    Unfinished,
}

/// The change in wall time, in shares of the base runs' time.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub share: f64,
    pub low: f64,
    pub high: f64,
    pub p_value: f64,
}

impl Estimate {
    /// Student's interval for the logarithms, since noise grows with the time.
    pub fn new(walls: &Series, is_paired: bool) -> Self {
        let (base, new) = walls.means();
        if base <= 0.0 || new <= 0.0 {
            return Self { share: 0.0, low: 0.0, high: 0.0, p_value: 1.0 };
        }
        let (deviation, freedom) = match walls.freedom() {
            0.0 => (UNKNOWN_NOISE, f64::INFINITY),
            _ if is_paired => {
                let freedom = walls.new.len() as f64 - 1.0;
                ((squares(&ratios(walls)) / freedom / 2.0).sqrt(), freedom)
            }
            freedom => (walls.map(logarithm).variance().sqrt(), freedom),
        };
        let (change, error) = ((new / base).ln(), deviation * walls.error_of_delta());
        let margin = margin(error, freedom);
        Self {
            share: change.exp_m1(),
            low: (change - margin).exp_m1(),
            high: (change + margin).exp_m1(),
            p_value: two_sided(change, error, freedom),
        }
    }

    pub fn outcome(&self) -> Outcome {
        match () {
            () if self.low > 0.0 => Outcome::Slower,
            () if self.high < 0.0 => Outcome::Faster,
            () => Outcome::WithinNoise,
        }
    }

    /// Whether it must have a cause. Runs that agree closely by chance make a small change look surer
    /// than it is, so that takes more.
    pub fn is_beyond_doubt(&self) -> bool {
        self.p_value <= if self.share.abs() >= LEAST_GAP { 0.03 } else { 0.002 }
    }

    pub fn in_seconds(&self, base: f64) -> Interval {
        Interval { delta_seconds: base * self.share, low: base * self.low, high: base * self.high }
    }
}

fn logarithm(seconds: f64) -> f64 {
    seconds.max(f64::MIN_POSITIVE).ln()
}

/// The logarithm of each pair's ratio.
fn ratios(walls: &Series) -> Vec<f64> {
    walls
        .base
        .iter()
        .zip(&walls.new)
        .map(|(&base, &new)| logarithm(new) - logarithm(base))
        .collect()
}

/// The positions of the outliers on each side.
///
/// A run that is like any other, on either side, is none: it shows that runs come in two kinds, and
/// that belongs in the noise.
fn outliers(walls: &Series) -> [Vec<usize>; 2] {
    let logs = walls.map(logarithm);
    let sides = [&logs.base, &logs.new];
    let [(base_suspects, base), (new_suspects, new)] = sides.map(|side| furthest(side));
    let freedom = (base.len() + new.len()).saturating_sub(2);
    let deviation = ratio(squares(&base) + squares(&new), freedom as f64).sqrt();
    let gap = (ISOLATED * deviation).max(LEAST_GAP);
    let is_isolated = |time: f64| {
        sides.into_iter().flatten().filter(|&&other| (other - time).abs() < gap).count() == 1
    };
    [(base_suspects, sides[0]), (new_suspects, sides[1])].map(|(mut suspects, side)| {
        suspects.retain(|&position| is_isolated(side[position]));
        suspects
    })
}

/// The positions of the few values that lie furthest from the median, and the other values.
fn furthest(values: &[f64]) -> (Vec<usize>, Vec<f64>) {
    let most = if values.len() < 3 { 0 } else { (values.len() / RUNS_AN_OUTLIER).max(1) };
    let centre = if most > 0 { median(values) } else { mean(values) };
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| (values[b] - centre).abs().total_cmp(&(values[a] - centre).abs()));
    let rest = order.split_off(most).into_iter().map(|position| values[position]).collect();
    (order, rest)
}

impl Method {
    /// If the runs were made `in_turns`, each side is in order of time.
    pub fn new(walls: &Series, in_turns: bool) -> Self {
        let plain = Self { outliers: outliers(walls), is_paired: false };
        if !in_turns || walls.new.len() < LEAST_PAIRS {
            return plain;
        }
        // The speed may have changed between the two runs of a pair.
        let ratios = ratios(walls).into_iter().map(f64::exp).collect();
        let [odd, _] = outliers(&Series { base: ratios, new: Vec::new() });
        let paired = Self { outliers: [odd.clone(), odd], is_paired: true };
        let width = |method: &Self| {
            let Estimate { low, high, .. } = method.estimate(walls);
            high.ln_1p() - low.ln_1p()
        };
        if width(&paired) < PAIRING_PAYS * width(&plain) { paired } else { plain }
    }

    pub fn estimate(&self, walls: &Series) -> Estimate {
        let kept = |side: &[f64], out: &[usize]| {
            (0..side.len()).filter(|it| !out.contains(it)).map(|it| side[it]).collect()
        };
        let [base, new] = &self.outliers;
        let walls = Series { base: kept(&walls.base, base), new: kept(&walls.new, new) };
        Estimate::new(&walls, self.is_paired)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(base: &[f64], new: &[f64]) -> Estimate {
        let walls = Series { base: base.into(), new: new.into() };
        Method::new(&walls, false).estimate(&walls)
    }

    #[test]
    fn an_outlier_neither_hides_a_slowdown_nor_makes_one() {
        for (base, new) in [
            ([1.0, 1.01, 3.0], [1.2, 1.21, 1.19]),
            ([1.0, 1.01, 0.99], [1.2, 0.4, 1.19]),
            ([1.0, 1.01, 2.0], [1.2, 5.0, 1.19]),
        ] {
            let found = judge(&base, &new);
            assert!(found.low > 0.1 && found.high < 0.3, "{found:?}");
        }
        assert!(judge(&[1.0, 1.01, 0.99], &[1.0, 3.0, 1.01]).share < 0.01);
    }

    #[test]
    fn two_kinds_of_run_are_noise() {
        for (base, new) in [
            ([1.0, 1.01, 1.3], [1.3, 1.31, 1.0]),
            ([1.0, 1.01, 1.3], [1.3, 1.31, 1.29]),
            ([1.0, 1.01, 0.99], [1.3, 1.31, 1.0]),
        ] {
            assert_eq!(judge(&base, &new).outcome(), Outcome::WithinNoise);
        }
        assert!(judge(&[1.0; 5], &[1.0, 1.0, 1.0, 2.0, 2.0]).share > 0.39);
    }

    #[test]
    fn single_runs_tell_only_a_large_change() {
        assert_eq!(judge(&[1.0], &[1.3]).outcome(), Outcome::WithinNoise);
        assert_eq!(judge(&[1.0], &[2.0]).outcome(), Outcome::Slower);
    }
}
