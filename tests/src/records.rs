//! A profile as it was written, before hpcprof-rs has made anything of it.

use libsampler::profile::{CLAIM_FILE, Process, Record};
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

/// The records of a profile, which must be undamaged.
pub fn records(profile: &Path) -> Vec<Record> {
    let mut found = Vec::new();
    for entry in profile.read_dir().into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name != CLAIM_FILE && !name.starts_with('.') {
            // A running job may have just removed its checkpoint, or be in the middle of a record.
            let bytes = crate::eventually(|| {
                let bytes = std::fs::read(entry.path()).unwrap_or_default();
                let is_whole = libsampler::profile::records(&bytes).all(|(_, it)| it.is_ok());
                is_whole.then_some(bytes)
            });
            found.extend(
                libsampler::profile::records(&bytes)
                    .map(|(_, framed)| framed.unwrap().decode().unwrap()),
            );
        }
    }
    found
}

/// The latest revision of each process, in order of starting.
pub fn processes(profile: &Path) -> Vec<Process> {
    let mut latest = BTreeMap::new();
    for record in records(profile) {
        let Record::Process(process) = record else { continue };
        let place = (process.id.start_unix_ns, process.id.clone());
        let known = latest.entry(place).or_insert_with(|| process.clone());
        if process.revision > known.revision {
            *known = process;
        }
    }
    latest.into_values().map(|process| *process).collect()
}

/// The sum of a process's values of one metric, which it must have.
#[track_caller]
pub fn total(process: &Process, metric: &str) -> u64 {
    assert!(process.metrics.iter().any(|it| it.name == metric), "no {metric} in {process:?}");
    let values = process.tracks.iter().flat_map(|thread| &thread.values);
    values
        .filter(|value| process.metrics[usize::from(value.metric)].name == metric)
        .map(|value| value.amount)
        .sum()
}

/// Waits for something that another process does.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}
