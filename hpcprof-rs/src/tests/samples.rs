//! The database of every version still opens whole.
//!
//! A sample database is the merge of its version's sample profile with one more rank, which ran
//! `nest.c`.

use super::attribution::{Build, assert_attributed};
use super::*;
use crate::database::{self, VERSION};
use crate::symbolize::Replacement;
use libsampler::profile as recorded;
use std::io::Write;
use std::path::PathBuf;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/samples").join(name)
}

fn sample_profile(version: u16) -> Vec<u8> {
    std::fs::read(sample(&format!("version-{version}.hpcrs"))).unwrap()
}

fn sample_database(version: u16) -> PathBuf {
    sample(&format!("version-{version}.hpcdb"))
}

#[test]
#[ignore = "writes the sample of a new version; it never replaces one"]
fn write_sample() {
    let profile = sample_profile(VERSION);
    let first = recorded::records(&profile).next().unwrap().1.unwrap().decode();
    let Ok(Record::Process(first)) = first else { panic!("{first:?}") };
    let Build { folder, mut process } = Build::new("gcc -g -ffile-prefix-map=$PWD=/src", "nest.c");
    process.id = recorded::ProcessId { pid: 1, ..first.id };
    (process.job, process.rank, process.metrics) = (first.job, Some(3), first.metrics);
    process.modules[0].path = b"/src/lib.so".into();
    let replacements = vec![Replacement { old: "/src".into(), new: folder.path().into() }];
    let directory = directory_of(&[profile.clone(), file_of(&[Record::Process(process.into())])]);
    let bytes = database_of(directory.path(), &Search { replacements, ..Search::default() });
    std::fs::File::create_new(sample_database(VERSION)).unwrap().write_all(&bytes).unwrap();
}

/// All that a profile holds about its first process.
fn first_process(profile: &Profile) -> impl PartialEq + std::fmt::Debug + use<> {
    let (process, everything) = (ProcessId(0), Selection::default());
    let values = |metric| {
        let values = profile.process_values(process, metric, everything).unwrap();
        Vec::from_iter(values.iter().map(|(context, cost)| (path_of(profile, context), cost)))
    };
    let messages = profile.messages(process, everything).unwrap().into_iter();
    let messages =
        messages.map(|(site, it)| (path_of(profile, profile.call_sites[site].counted), it));
    let trace = |thread| {
        let Trace { samples, lost } = profile.trace(thread).unwrap();
        let entry = |it: TraceSample| (it.time_ns, it.duration_ns, path_of(profile, it.context));
        (Vec::from_iter(samples.into_iter().map(entry)), lost)
    };
    let keys = |metric| profile.costs_by_key(metric, everything).unwrap();
    (
        (
            profile.processes[process].clone(),
            profile.metrics.clone(),
            profile.modules[ModuleId(0)].clone(),
        ),
        (profile.launched_ranks, profile.start_unix_ns, profile.warnings.clone()),
        Vec::from_iter(profile.metrics.ids().map(values)),
        Vec::from_iter(messages),
        Vec::from_iter(profile.metrics.ids().map(keys)),
        Vec::from_iter(profile.threads_of(process).map(trace)),
    )
}

#[test]
fn the_sample_of_every_version_opens_whole() {
    for version in 1..=VERSION {
        let fresh = merged(&[sample_profile(version)], &Search::default()).unwrap();
        let kept = database::open(&sample_database(version)).unwrap().unwrap();
        kept.details.verify().unwrap();
        assert_eq!(first_process(&kept), first_process(&fresh));
        assert_attributed(&kept, "sample");
        assert!(kept.source(FileId(0)).unwrap().unwrap().contains("double sweep("));
    }
}
