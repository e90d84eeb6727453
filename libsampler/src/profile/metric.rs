//! A metric as a profile describes it.

use super::{Accuracy, Combine, Role, Unit};
use crate::metric::Descriptor;
use serde::{Deserialize, Serialize};
use std::string::String;

/// A [`Descriptor`], which explains the fields, with what only a run can say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    pub unit: Unit,
    pub counted: Option<String>,
    pub role: Role,
    pub accuracy: Accuracy,
    pub combine: Combine,
    pub keys: Option<String>,
    /// What really was measured: a perf name, `CPUTIME`, `REALTIME` or `MPI`.
    pub source: String,
    /// The amount that one sample stands for, or 0 where that varies.
    pub period: u64,
    pub caveat: Option<String>,
    pub description: String,
}

impl Metric {
    /// `nanoseconds`, `bytes`, `count`, or the name of any other unit.
    pub fn unit_name(&self) -> &str {
        self.counted.as_deref().unwrap_or(self.unit.describe())
    }
}

impl From<Descriptor> for Metric {
    fn from(it: Descriptor) -> Self {
        Self {
            name: it.name.into(),
            unit: it.unit,
            counted: it.counted.map(String::from),
            role: it.role,
            accuracy: it.accuracy,
            combine: it.combine,
            keys: it.keys.map(String::from),
            source: it.source.into(),
            period: 0,
            caveat: it.caveat.map(String::from),
            description: it.description.into(),
        }
    }
}
