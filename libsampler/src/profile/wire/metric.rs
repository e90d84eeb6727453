//! A metric's description. Databases hold the same message.

use crate::profile::{self, Accuracy, Combine, Role, Unit};
use prost::Message;
use std::string::String;

#[derive(Message)]
pub struct Metric {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    unit: String,
    #[prost(uint64, tag = 3)]
    role: u64,
    #[prost(bool, tag = 4)]
    exact: bool,
    #[prost(uint64, tag = 5)]
    combine: u64,
    #[prost(string, optional, tag = 6)]
    keys: Option<String>,
    #[prost(string, tag = 7)]
    source: String,
    #[prost(uint64, tag = 8)]
    period: u64,
    #[prost(string, optional, tag = 9)]
    caveat: Option<String>,
    #[prost(string, tag = 10)]
    description: String,
}

impl From<&profile::Metric> for Metric {
    fn from(it: &profile::Metric) -> Self {
        Self {
            name: it.name.clone(),
            unit: it.unit_name().into(),
            role: it.role as u64,
            exact: it.accuracy == Accuracy::Exact,
            combine: it.combine as u64,
            keys: it.keys.clone(),
            source: it.source.clone(),
            period: it.period,
            caveat: it.caveat.clone(),
            description: it.description.clone(),
        }
    }
}

impl From<Metric> for profile::Metric {
    fn from(it: Metric) -> Self {
        const SUMMED: &str = "summed, though only a newer hpcprof-rs knows how its values combine";
        let unit = Unit::ALL.iter().copied().find(|unit| unit.describe() == it.unit);
        let combine = Combine::from_code(it.combine);
        Self {
            name: it.name,
            unit: unit.unwrap_or(Unit::Count),
            counted: Some(it.unit).filter(|name| unit.is_none() && !name.is_empty()),
            role: Role::from_code(it.role).unwrap_or(Role::Other),
            accuracy: if it.exact { Accuracy::Exact } else { Accuracy::Estimated },
            combine: combine.unwrap_or(Combine::Sum),
            keys: it.keys,
            source: it.source,
            period: it.period,
            caveat: if combine.is_some() { it.caveat } else { Some(SUMMED.into()) },
            description: it.description,
        }
    }
}
