//! Is a difference between two sets of runs more than noise, and how large is it?

use statrs::distribution::{ContinuousCDF, StudentsT};

const CONFIDENCE: f64 = 0.95;
/// The degrees of freedom of a variance that comes from a model rather than from the runs.
const MODEL_FREEDOM: f64 = 30.0;
/// What a floor adds to one context's degrees of freedom, by ruling out a variance that is too low by
/// chance. The one taken from all contexts adds little, since they share much of their noise. That of
/// sampling is known.
const FLOOR_FREEDOM: f64 = 2.0;
const SAMPLING_FREEDOM: f64 = 10.0;
/// What is assumed where no run is repeated: how far runs can differ on a machine that others share.
pub const UNKNOWN_NOISE: f64 = 0.15;
/// Where code and data land in memory moves a time by about this, which a few runs can miss.
pub const LEAST_NOISE: f64 = 0.01;
/// A difference is clear from this multiple of both sides' ranges on.
const CLEAR: f64 = 1.5;

/// One quantity in each run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub base: Vec<f64>,
    pub new: Vec<f64>,
}

/// The least noise that a time has.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// The seconds that one sample stands for.
    pub period: f64,
    /// The standard deviation between runs that is left with many samples, over the mean.
    pub relative: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Interval {
    pub delta_seconds: f64,
    pub low: f64,
    pub high: f64,
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

pub fn median(values: &[f64]) -> f64 {
    weighted_median(values.iter().map(|&value| (value, 1.0)).collect()).unwrap_or(0.0)
}

/// Of values with their weights.
pub fn weighted_median(mut values: Vec<(f64, f64)>) -> Option<f64> {
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = values.iter().map(|it| it.1).sum::<f64>() / 2.0;
    let middle = values.into_iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    middle.map(|it| it.0)
}

/// Half the width of the 95% interval.
pub fn margin(error: f64, freedom: f64) -> f64 {
    student(freedom).inverse_cdf(0.5 + CONFIDENCE / 2.0) * error
}

pub fn two_sided(delta: f64, error: f64, freedom: f64) -> f64 {
    match delta == 0.0 || error == 0.0 {
        true => f64::from(delta == 0.0),
        false => 2.0 * student(freedom).sf(delta.abs() / error),
    }
}

pub fn squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

fn student(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, if freedom.is_nan() { 1.0 } else { freedom.clamp(1.0, 1e3) })
        .expect("the degrees of freedom are at least 1")
}

impl Series {
    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        self.combine(self, |value, _| change(value))
    }

    pub fn combine(&self, other: &Self, join: impl Fn(f64, f64) -> f64) -> Self {
        let side = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(&a, &b)| join(a, b)).collect();
        Self { base: side(&self.base, &other.base), new: side(&self.new, &other.new) }
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a + b)
    }

    pub fn means(&self) -> (f64, f64) {
        (mean(&self.base), mean(&self.new))
    }

    pub fn delta(&self) -> f64 {
        mean(&self.new) - mean(&self.base)
    }

    pub fn larger_mean(&self) -> f64 {
        mean(&self.base).max(mean(&self.new))
    }

    /// The change as a share of the larger side: 1 for what is new, and -1 for what is gone.
    pub fn growth(&self) -> f64 {
        crate::analysis::ratio(self.delta(), self.larger_mean())
    }

    /// The degrees of freedom within the sides.
    pub fn freedom(&self) -> f64 {
        (self.base.len() + self.new.len()).saturating_sub(2) as f64
    }

    /// Within the sides.
    pub fn variance(&self) -> f64 {
        (squares(&self.base) + squares(&self.new)) / self.freedom().max(1.0)
    }

    /// The standard error of the difference, if a run's is 1.
    pub fn error_of_delta(&self) -> f64 {
        ((self.base.len() as f64).recip() + (self.new.len() as f64).recip()).sqrt()
    }

    /// The standard deviation between the runs of a side beyond that of sampling, over the mean.
    pub fn scatter(&self, period: f64) -> f64 {
        let excess = |values: &[f64]| {
            let (mean, freedom) = (mean(values), values.len() as f64 - 1.0);
            crate::analysis::ratio(squares(values) - freedom * mean * period, mean * mean)
        };
        ((excess(&self.base) + excess(&self.new)) / self.freedom().max(1.0)).max(0.0).sqrt()
    }

    /// Whether every run of one side is above every run of the other.
    pub fn is_apart(&self) -> bool {
        let sign = self.delta().signum();
        self.base.iter().all(|base| self.new.iter().all(|new| sign * (new - base) > 0.0))
    }

    /// Whether the sides are far apart, by the measure of how the runs of one side differ.
    pub fn is_clear(&self) -> bool {
        let range = |values: &[f64]| {
            let values = || values.iter().copied();
            values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min)
        };
        self.delta().abs() > CLEAR * (range(&self.base) + range(&self.new))
    }

    /// Welch's interval, with no variance below that of sampling.
    pub fn interval(&self, period: f64) -> Interval {
        let side = |values: &[f64]| {
            let runs = values.len() as f64;
            let (sampling, observed) =
                (mean(values) * period, squares(values) / (runs - 1.0).max(1.0));
            let freedom = if values.len() > 1 { runs - 1.0 } else { f64::INFINITY };
            let variance = sampling.max(observed) / runs;
            let freedom = if observed > sampling { freedom } else { freedom + MODEL_FREEDOM };
            (variance, variance.powi(2) / freedom)
        };
        let (base, new) = (side(&self.base), side(&self.new));
        let variance = base.0 + new.0;
        let margin = margin(variance.sqrt(), variance.powi(2) / (base.1 + new.1));
        Interval {
            delta_seconds: self.delta(),
            low: self.delta() - margin,
            high: self.delta() + margin,
        }
    }

    /// The chance of so large a difference between equal sides.
    ///
    /// A time varies by `period × time + (relative × time)²`. On the scale used here that is 1 for
    /// any time, so code that appears from nothing is not hidden by its own later noise.
    pub fn p_value(&self, Noise { period, relative }: Noise) -> f64 {
        let even =
            self.map(|time| 2.0 / relative * (relative * (time.max(0.0) / period).sqrt()).asinh());
        let p = |variance: f64, freedom| {
            two_sided(even.delta(), variance.sqrt() * self.error_of_delta(), freedom)
        };
        let (by_model, observed, freedom) =
            (p(1.0, MODEL_FREEDOM), even.variance(), self.freedom());
        let sampling =
            period / (period + relative.powi(2) * self.larger_mean()) / observed.max(1.0);
        let added = freedom.min(FLOOR_FREEDOM) + SAMPLING_FREEDOM * sampling.powi(2);
        match observed > 0.0 {
            true => by_model.max(p(observed, freedom + added)),
            false => by_model,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOISE: Noise = Noise { period: 0.004, relative: 0.1 };

    fn series(base: &[f64], new: &[f64]) -> Series {
        Series { base: base.into(), new: new.into() }
    }

    #[test]
    fn the_interval_is_welchs() {
        // Both variances are 1, so the error is √(2/3), with 4 degrees of freedom and t = 2.7764.
        let interval = series(&[9.0, 10.0, 11.0], &[12.0, 13.0, 14.0]).interval(0.004);
        assert_eq!(interval.delta_seconds, 3.0);
        assert!((interval.high - 5.2670).abs() < 1e-3, "{interval:?}");
    }

    #[test]
    fn single_runs_have_sampling_error_alone() {
        let interval = series(&[1.0], &[1.0]).interval(0.004);
        assert!((interval.high - 1.96 * 0.008_f64.sqrt()).abs() < 1e-3, "{interval:?}");
        assert_eq!(series(&[0.0], &[0.0]).interval(0.004), Interval::default());
    }

    #[test]
    fn new_work_stands_out_and_drift_does_not() {
        assert!(series(&[0.0; 3], &[0.2, 0.3, 0.4]).p_value(NOISE) < 1e-4);
        assert!(series(&[1.0, 1.4, 0.8], &[1.3, 1.5, 1.1]).p_value(NOISE) > 0.05);
        assert!(series(&[1.0; 3], &[1.03; 3]).p_value(NOISE) > 0.05);
    }
}
