//! Files that make no sense, yet have the right checksums, cause no panic and no large allocation.

use libsampler::profile::{Record, VERSION, records};
use miniz_oxide::inflate::decompress_to_vec;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use scenarios::{Outcome, Scratch, every_command, file_of, framed, hpcprof_path, repository};
use std::fs;
use std::path::Path;

/// Stacks of threads included. The files are under ten kilobytes.
const MEMORY_LIMIT: &str = "--data=100000000";
const CPU_SECONDS_LIMIT: &str = "--cpu=10";

/// The largest numbers, and the longest lists, as varints and in MessagePack.
const EXTREMES: [&[u8]; 6] = [
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\xff\xff\xff\xff\x0f",
    b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xce\xff\xff\xff\xff",
    b"\xdd\xff\xff\xff\xff",
    b"\xdb\xff\xff\xff\xff",
];

type Edits = Vec<(Index, Vec<u8>)>;

fn edits() -> impl Strategy<Value = Edits> {
    let bytes =
        prop_oneof![vec(0..8_u8, 1), vec(any::<u8>(), 1), select(&EXTREMES[..]).prop_map_into()];
    vec((any::<Index>(), bytes), 1..3)
}

fn edited(mut bytes: Vec<u8>, edits: &Edits) -> Vec<u8> {
    for (place, replacement) in edits {
        let at = place.index(bytes.len());
        bytes.splice(at..=at, replacement.iter().copied());
    }
    bytes
}

fn sample(version: u16, ending: &str) -> Vec<u8> {
    fs::read(repository().join(format!("tests/samples/version-{version}.{ending}"))).unwrap()
}

/// The plain payload of each record.
fn payloads(mut file: &[u8]) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    while let Some((header, rest)) = file.split_first_chunk::<24>() {
        let [stored, plain] =
            [8, 12].map(|at| u32::from_le_bytes(*header[at..].first_chunk().unwrap()));
        let payload;
        (payload, file) = rest.split_at(stored as usize);
        found.push(if stored == plain {
            payload.into()
        } else {
            decompress_to_vec(payload).unwrap()
        });
    }
    found
}

fn forged_records(version: u16, edits: &Edits) -> Vec<u8> {
    let mutate = |payload| framed(version, &edited(payload, edits));
    payloads(&sample(version, "hpcrs")).into_iter().flat_map(mutate).collect()
}

fn forged_database(version: u16, edits: &Edits) -> Vec<u8> {
    let sample = sample(version, "hpcdb");
    let (rest, trailer) = sample.split_last_chunk::<12>().unwrap();
    let length = u64::from_le_bytes(*trailer.first_chunk().unwrap()) as usize;
    let (blocks, summary) = rest.split_at(rest.len() - length);
    let summary = edited(summary.to_vec(), edits);
    let (length, checksum) = (summary.len() as u64, crc32fast::hash(&summary));
    [blocks, &summary, &length.to_le_bytes(), &checksum.to_le_bytes()].concat()
}

/// Otherwise a checksum would stop every mutant, and the properties below would hold for nothing.
#[test]
fn a_forgery_without_edits_is_sound() {
    let decoded = |file: &[u8]| {
        Vec::from_iter(records(file).map(|(_, framed)| framed.unwrap().decode().unwrap()))
    };
    for version in 1..=VERSION {
        assert_eq!(decoded(&forged_records(version, &vec![])), decoded(&sample(version, "hpcrs")));
        assert_eq!(forged_database(version, &vec![]), sample(version, "hpcdb"));
    }
}

fn run_limited(scratch: &Scratch, line: &str, input: &Path) -> Outcome {
    let words = line.split(' ').map(|word| if word == "DIR" { input } else { Path::new(word) });
    let limited = scratch.command("prlimit").args([MEMORY_LIMIT, CPU_SECONDS_LIMIT]);
    limited.env("RAYON_NUM_THREADS", "2").arg(hpcprof_path()).args(words).finish()
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer search of these tests.
fn seeded() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    match config.rng_seed {
        RngSeed::Random => ProptestConfig { rng_seed: RngSeed::Fixed(1), ..config },
        RngSeed::Fixed(_) => config,
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_senseless_record_never_stops_a_command(version in 1..=VERSION, edits in edits(), line in select(every_command())) {
        let scratch = Scratch::default();
        let original = sample(version, "hpcrs");
        let first = records(&original).next().unwrap().1.unwrap().decode();
        let Ok(Record::Process(mut intact)) = first else { panic!("{first:?}") };
        (intact.rank, intact.id.pid) = (Some(0), 1);
        let mutants = forged_records(version, &edits);
        let profile = scratch.directory_of(&[("a.hpcrs", file_of([*intact])), ("b.hpcrs", mutants)]);
        let merged = run_limited(&scratch, "merge DIR -o merged", &profile);
        prop_assert_eq!(merged.status, 0, "{:?}", merged);
        let outcome = run_limited(&scratch, &line, Path::new("merged"));
        prop_assert_eq!(outcome.status, 0, "{:?}", outcome);
    }

    #[test]
    fn a_senseless_database_is_read_or_called_damaged(version in 1..=VERSION, edits in edits(), line in select(every_command())) {
        let scratch = Scratch::default();
        fs::write(scratch.path().join("forged"), forged_database(version, &edits)).unwrap();
        let outcome = run_limited(&scratch, &line, Path::new("forged"));
        let is_refused = outcome.status == 2 && outcome.stderr.contains("forged: the database is damaged");
        prop_assert!(outcome.status == 0 || is_refused, "{:?}", outcome);
    }
}
