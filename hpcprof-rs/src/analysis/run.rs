//! What a run was: its command, its machines and its settings.

use crate::model::{Process, Profile};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, UNIX_EPOCH};

#[derive(Debug, Serialize)]
pub struct RunFacts {
    pub command: Vec<String>,
    /// In UTC, as RFC 3339 writes it.
    pub started: String,
    /// The batch job's ID.
    pub job: Option<String>,
    pub hosts: BTreeSet<String>,
    pub cpu_models: BTreeSet<String>,
    pub mpi_libraries: BTreeSet<String>,
    /// Where processes differ, a name has all their values, separated by ` | `.
    pub variables: BTreeMap<String, String>,
    pub rate_falls: bool,
}

impl RunFacts {
    pub fn new(profile: &Profile) -> Self {
        let all = |pick: fn(&Process) -> &String| -> BTreeSet<String> {
            let texts = BTreeSet::from_iter(profile.processes.iter().map(pick));
            texts.into_iter().filter(|text| !text.is_empty()).cloned().collect()
        };
        let mut values = BTreeMap::<_, BTreeSet<_>>::new();
        for entry in profile.processes.iter().flat_map(|it| &it.run.variables) {
            let (name, value) = entry.split_once('=').unwrap_or((entry, ""));
            values.entry(name).or_default().insert(value);
        }
        let joined = |(name, values): (&str, _)| (name.into(), Vec::from_iter(values).join(" | "));
        let first = profile.processes.iter().min_by_key(|it| (it.rank.unwrap_or(0), it.start_ns));
        let command =
            first.map(|it| if it.run.command.is_empty() { &it.arguments } else { &it.run.command });
        let started = UNIX_EPOCH + Duration::from_nanos(profile.start_unix_ns);
        Self {
            command: command.cloned().unwrap_or_default(),
            started: humantime::format_rfc3339_seconds(started).to_string(),
            job: all(|it| &it.run.batch_job).pop_first(),
            hosts: all(|it| &it.host),
            cpu_models: all(|it| &it.run.cpu_model),
            mpi_libraries: all(|it| &it.run.mpi_library),
            variables: values.into_iter().map(joined).collect(),
            rate_falls: profile.processes.iter().any(|it| it.run.rate_falls),
        }
    }
}
