//! The profile format: records survive a round trip, and damage spoils only what it touches.

use libsampler::metric;
use libsampler::profile::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use scenarios::framed;
use std::io::Write;
use std::path::PathBuf;

fn sample_path(version: u16) -> PathBuf {
    scenarios::repository().join(format!("tests/samples/version-{version}.{PROFILE_EXTENSION}"))
}

/// A process with every field in use, its numbers and texts taken from the arguments.
fn process(number: u64, text: &str, frames: &[Frame]) -> Process {
    let mut last = number;
    let mut next = || {
        last = last.wrapping_add(1);
        last
    };
    let mut usage = || Usage {
        cpu_ns: next(),
        kernel_ns: next(),
        minor_faults: next(),
        major_faults: next(),
        voluntary_switches: next(),
        involuntary_switches: next(),
        descheduled_ns: Some(next()),
    };
    let (brief_usage, usage) = (usage(), usage());
    let mut thread = Track {
        kind: TrackKind::Thread,
        index: 0,
        tid: next() as u32,
        name: text.into(),
        start_ns: next(),
        end_ns: next(),
        usage,
        affinity: vec![(0, 3), (8, 8)],
        numa_nodes: vec![1],
        sampling: Sampling {
            partial: vec![("no unwind table".into(), next())],
            dropped: next(),
            samples: next(),
            handler_ns: next(),
            worst_handler_ns: next(),
            rules_built: next(),
            handler_faults: next(),
            ..Sampling::default()
        },
        nodes: (0_u32..)
            .zip(frames)
            .map(|(index, frame)| Node { parent: index.checked_sub(1), frame: frame.clone() })
            .collect(),
        values: (0..frames.len() as u32)
            .map(|node| Value { node, metric: 0, key: None, amount: next(), samples: next() })
            .collect(),
        ..Track::default()
    };
    let any_caller = thread.add_node(None, Marker::AnyCaller.into());
    let caller = thread.add_node(Some(any_caller), Frame::Code { module: 0, address: 0x1010 });
    let node = thread.add_node(Some(caller), Frame::named(FrameKind::Operation, "MPI_Send"));
    thread.values.extend([
        Value { node, metric: 1, key: Some(Key::Number(4)), amount: 2, samples: 0 },
        Value { node, metric: 2, key: None, amount: 16, samples: 0 },
    ]);
    let identities = [
        Identity::BuildId(vec![1, 2, 3]),
        Identity::File { size: next(), modified_unix_ns: next() },
        Identity::Unknown,
    ];
    let module = |identity| Module {
        path: b"/gone/lib\xff.so".into(),
        role: ModuleRole::Executable,
        identity,
        symbols: vec![Symbol { address: 0x1000, size: 0x100, name: text.into() }],
    };
    Process {
        id: ProcessId { host: "node".into(), pid: next() as u32, start_unix_ns: next(), exec: 1 },
        revision: next() as u32,
        ending: Ending::Exited,
        job: Job { key: "key".into(), ranks: Some(4), chosen_ranks: vec![(2, 2)] },
        rank: Some(2),
        helper: false,
        parent_pid: next() as u32,
        executable: b"/gone/app".into(),
        arguments: vec!["app".into(), text.into()],
        wall_ns: next(),
        stopped_ns: next(),
        cpu_ns: next(),
        peak_memory_bytes: next(),
        brief_threads: next(),
        brief_usage,
        limits: vec![(
            "libraries were not recorded because the module table was full".into(),
            next(),
        )],
        notes: vec![text.into()],
        metrics: vec![
            Metric { period: next(), caveat: Some(text.into()), ..metric::CPU.into() },
            metric::MPI_CALLS.into(),
            metric::MPI_BYTES.into(),
        ],
        modules: identities.map(module).into(),
        tracks: vec![thread],
        ..Process::default()
    }
}

fn add_elapsed_time(process: &mut Process, number: u64, text: &str) {
    let [text, other] = [text.to_owned(), format!("{text}!")];
    let (command, variables) = (vec![text.clone(), String::new()], vec![other.clone()]);
    let (batch_job, cpu_model, mpi_library) = (text, other, "MPI".into());
    process.run = Run {
        command,
        batch_job,
        cpu_model,
        mpi_library,
        variables,
        rate_falls: true,
        collector_ns: number,
    };
    process.resident = [3, number].map(|time_us| Resident { time_us, kibibytes: !number }).into();
    let thread = &mut process.tracks[0];
    thread.awake = Some(Awake { ns: number, cpu_wait_ns: 2, samples: 3 });
    thread.timeline = [600, number].map(|end_us| Moment { end_us, node: 1, weight_us: 300 }).into();
    let Sampling { clock_signals, timer_signals, signals_ns, on_tick_ns, .. } =
        &mut thread.sampling;
    [*clock_signals, *timer_signals, *signals_ns, *on_tick_ns] = [1, 2, 3, number];
}

/// Adds what version 1 could not hold.
fn add_stream(process: &mut Process, text: &str) -> TraceChunk {
    let metric = process.metric_index(Metric {
        name: "energy".into(),
        unit: Unit::Count,
        counted: Some("joules".into()),
        role: Role::Other,
        accuracy: Accuracy::Exact,
        combine: Combine::Max,
        keys: Some("part".into()),
        source: "meter".into(),
        period: 0,
        caveat: None,
        description: text.into(),
    });
    let name = "stream 7".into();
    let mut stream = Track { kind: TrackKind::Stream, index: 1, name, ..Track::default() };
    let (name, file) = ("Solver.step".into(), Some("solver.py".into()));
    let step = NamedFrame { kind: FrameKind::Function, name, file, line: 12, first_line: 10 };
    let step = stream.add_node(None, Frame::Named(step.into()));
    let node = stream.add_node(Some(step), Frame::named(FrameKind::Marker, "a new marker"));
    let keys = [Some(Key::Text(text.to_owned().into())), Some(Key::Number(u64::MAX)), None];
    stream.values.extend((1..).zip(keys).map(|(amount, key)| Value {
        node,
        metric,
        key,
        amount,
        samples: 0,
    }));
    process.tracks.push(stream);
    TraceChunk {
        process: process.id.clone(),
        track: 1,
        start_unix_ns: process.id.start_unix_ns,
        gaps_us: vec![5, 100],
        nodes: vec![node, step],
        durations_ns: vec![50_000, 0],
        lost: 0,
    }
}

fn sample(version: u16) -> Vec<Record> {
    let code = Frame::Code { module: 0, address: 0x1020 };
    let mut process =
        process(4_000_000, "solve", &[Partial::TooDeep.into(), code, Marker::TreeFull.into()]);
    let trace = TraceChunk {
        process: process.id.clone(),
        start_unix_ns: process.id.start_unix_ns,
        gaps_us: vec![10, 4000],
        nodes: vec![1, 2],
        lost: 3,
        ..TraceChunk::default()
    };
    let spans = (version >= 2).then(|| Record::Trace(add_stream(&mut process, "memory")));
    let records = [
        Record::Process(process.into()),
        Record::Trace(trace),
        Record::Warning("a warning".into()),
    ];
    records.into_iter().chain(spans).collect()
}

/// The built-in metrics' descriptions may be reworded after a sample is written.
fn undescribed(records: impl IntoIterator<Item = Record>) -> Vec<Record> {
    let mut records = Vec::from_iter(records);
    for record in &mut records {
        let Record::Process(process) = record else { continue };
        let built_in = process.metrics.iter_mut().filter(|it| it.role != Role::Other);
        for metric in built_in {
            metric.description.clear();
            metric.caveat.take_if(|_| metric.source == "MPI");
        }
    }
    records
}

fn read(file: &[u8]) -> Vec<Result<Record, Damage>> {
    records(file).map(|(_, framed)| framed?.decode()).collect()
}

#[test]
#[ignore = "writes the sample of a new version; it never replaces one"]
fn write_sample() {
    let bytes: Vec<u8> = sample(VERSION).iter().flat_map(Record::encode).collect();
    std::fs::File::create_new(sample_path(VERSION)).unwrap().write_all(&bytes).unwrap();
}

#[test]
fn the_sample_of_every_version_still_reads_the_same() {
    for version in 1..=VERSION {
        let path = sample_path(version);
        let found = read(&std::fs::read(&path).unwrap()).into_iter().map(Result::unwrap);
        assert_eq!(undescribed(found), undescribed(sample(version)));
        scenarios::Scratch::default().folded(&path, &[]).assert_share("solve", 0.6);
    }
}

#[test]
fn samples_of_different_versions_compare_as_equal() {
    let scratch = scenarios::Scratch::default();
    for ending in [PROFILE_EXTENSION, "hpcdb"] {
        let [base, new] = [1, VERSION].map(|version| sample_path(version).with_extension(ending));
        let diff =
            scratch.hpcprof().args(["diff", "--json", "--base"]).arg(base).arg("--new").arg(new);
        let diff = diff.succeed().json();
        assert!(diff["base"]["wall_seconds"].as_f64().unwrap() > 0.0, "{diff}");
        for key in ["ranks", "threads", "wall_seconds"] {
            assert_eq!(diff["base"][key], diff["new"][key], "{diff}");
        }
        assert_eq!(diff["regression"], 0.0, "{diff}");
        assert_eq!(diff["counts"], serde_json::json!([]), "{diff}");
    }
}

#[test]
fn a_newer_version_is_told_from_damage() {
    assert_eq!(read(&framed(VERSION + 1, b"")), [Err(Damage::NewerVersion(VERSION + 1))]);
}

/// A field of protocol buffers with a length below 128.
fn field(tag: u8, contents: &[u8]) -> Vec<u8> {
    let key = if tag < 16 { vec![tag << 3 | 2] } else { vec![tag << 3 | 0x82, tag >> 4] };
    [&key, &[contents.len() as u8][..], contents].concat()
}

#[test]
fn what_a_later_release_may_add_is_no_damage() {
    let unknown = field(99, b"news");
    // Role 77 and a new unit; then a track of kind 77.
    let metric =
        [field(1, b"heat"), field(2, b"kelvins"), vec![3 << 3, 77], unknown.clone()].concat();
    let track = [&[1 << 3, 77, 2 << 3, 9][..], &unknown].concat();
    let process =
        [wire::encode(&sample(1)[0]), field(14, &metric), field(16, &track), unknown].concat();
    let new_kind_of_record = [2, 1 << 3, 77, 0xff];
    let file = [framed(VERSION, &process), framed(VERSION, &new_kind_of_record)].concat();

    let found = read(&file);
    let [Ok(Record::Process(process)), Ok(Record::Unknown)] = &found[..] else {
        panic!("{found:?}")
    };
    let heat = &process.metrics[3];
    assert_eq!((&*heat.name, heat.unit_name(), heat.role), ("heat", "kelvins", Role::Other));
    assert_eq!((process.tracks[1].kind, process.tracks[1].index), (TrackKind::Other, 9));
    let scratch = scenarios::Scratch::default();
    let report = scratch.hpcprof().arg(scratch.directory_of(&[("a.hpcrs", file)])).arg("--strict");
    assert_eq!(report.succeed().stderr, "");
}

#[test]
fn what_would_shrink_beyond_the_readers_limit_still_reads_and_is_small() {
    let record = Record::Warning("x".repeat(1 << 20));
    let file = record.encode();
    assert!(file.len() < (1 << 20) / 30);
    assert_eq!(read(&file), [Ok(record)]);
}

fn any_record() -> impl Strategy<Value = Record> {
    let frame = prop_oneof![
        any::<(u16, u64)>().prop_map(|(module, address)| Frame::Code { module, address }),
        prop::sample::select(Partial::ALL).prop_map(Frame::from),
        prop::sample::select(Marker::ALL).prop_map(Frame::from),
        (prop::sample::select(FrameKind::ALL), any::<(String, Option<String>, u32, u32)>())
            .prop_map(|(kind, (name, file, line, first_line))| {
                let (name, file) = (name.into(), file.map(Into::into));
                Frame::Named(NamedFrame { kind, name, file, line, first_line }.into())
            }),
    ];
    prop_oneof![
        (any::<u64>(), any::<String>(), vec(frame, 0..40)).prop_map(|(number, text, frames)| {
            let mut process = process(number, &text, &frames);
            add_stream(&mut process, &text);
            add_elapsed_time(&mut process, number, &text);
            Record::Process(Box::new(process))
        }),
        any::<(Vec<u32>, Vec<u32>, Vec<u64>, u64)>().prop_map(
            |(gaps_us, nodes, durations_ns, lost)| Record::Trace(TraceChunk {
                gaps_us,
                nodes,
                durations_ns,
                lost,
                ..TraceChunk::default()
            })
        ),
        any::<String>().prop_map(Record::Warning),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn records_survive_a_round_trip(written in vec(any_record(), 0..4)) {
        let file: Vec<u8> = written.iter().flat_map(Record::encode).collect();
        prop_assert_eq!(read(&file), written.into_iter().map(Ok).collect::<Vec<_>>());
    }

    #[test]
    fn a_changed_byte_spoils_only_its_record(written in vec(any_record(), 3), at: prop::sample::Index, flip in 1..=u8::MAX) {
        let mut encoded: Vec<_> = written.iter().map(Record::encode).collect();
        *at.get_mut(&mut encoded[1]) ^= flip;
        let found = read(&encoded.concat());
        prop_assert!(found.iter().any(Result::is_err));
        prop_assert_eq!(found.iter().flatten().collect::<Vec<_>>(), [&written[0], &written[2]]);
    }

    #[test]
    fn a_cut_keeps_the_records_before_it(written in vec(any_record(), 2), at: prop::sample::Index) {
        let [first, second] = [0, 1].map(|index| written[index].encode());
        let file = [&first, &second[..=at.index(second.len() - 1)]].concat();
        prop_assert_eq!(read(&file), [Ok(written[0].clone()), Err(Damage::Truncated)]);
    }
}
