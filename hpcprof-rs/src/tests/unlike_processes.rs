//! Merging processes that differ in their metrics, modules, hosts and starts.

use super::*;
use libsampler::metric::{CPU, EVENT, KERNEL};
use libsampler::profile::{self as recorded, Frame, Identity, Symbol, TraceChunk, Track, Value};

/// It has one sample, in the only function of `path`.
fn process(pid: u32, path: &str, identity: Identity, function: &str) -> recorded::Process {
    let symbols = vec![Symbol { address: 0, size: 1, name: function.into() }];
    let module =
        recorded::Module { path: path.into(), role: ModuleRole::Library, identity, symbols };
    let mut track = Track::default();
    let node = track.add_node(None, Frame::Code { module: 0, address: 0 });
    track.values.push(Value { node, metric: 0, key: None, amount: 1, samples: 1 });
    recorded::Process {
        id: recorded::ProcessId { pid, ..Default::default() },
        ending: Ending::Exited,
        modules: vec![module],
        metrics: vec![CPU.into()],
        tracks: vec![track],
        ..Default::default()
    }
}

fn plain(pid: u32) -> recorded::Process {
    process(pid, "app", Identity::Unknown, "main")
}

fn records(processes: impl IntoIterator<Item = recorded::Process>) -> Vec<Record> {
    processes.into_iter().map(|it| Record::Process(it.into())).collect()
}

fn profile_of(records: &[Record]) -> Profile {
    merged(&[file_of(records)], &Search::default()).unwrap()
}

/// The merged metrics of processes that have one each.
fn metrics_of(metrics: &[Metric]) -> Vec<Metric> {
    let measuring =
        |(pid, it): (u32, &Metric)| recorded::Process { metrics: vec![it.clone()], ..plain(pid) };
    profile_of(&records((0..).zip(metrics).map(measuring))).metrics.iter().cloned().collect()
}

#[test]
fn a_metric_keeps_all_that_any_process_said_against_it() {
    let real = Metric {
        name: "cycles".into(),
        accuracy: Accuracy::Exact,
        source: "cycles".into(),
        period: 100,
        ..EVENT.into()
    };
    let stand_in = Metric {
        accuracy: Accuracy::Estimated,
        source: "cpu-clock".into(),
        period: 7,
        caveat: Some("a clock stood in".into()),
        ..real.clone()
    };
    assert_eq!(metrics_of(&[real.clone(), real.clone()])[1..], *std::slice::from_ref(&real));
    let both = [Metric { source: "cpu-clock; cycles".into(), period: 0, ..stand_in.clone() }];
    for place in 0..4 {
        let mut metrics = vec![real.clone(); 4];
        metrics[place] = stand_in.clone();
        assert_eq!(metrics_of(&metrics)[1..], both);
    }
}

#[test]
fn a_metric_that_cannot_be_added_up_as_its_role_needs_loses_the_role() {
    let kernel = Metric::from(KERNEL);
    for (metric, role) in [
        (kernel.clone(), Role::KernelTime),
        (Metric { unit: Unit::Bytes, ..kernel.clone() }, Role::Other),
        (Metric { combine: Combine::Max, ..kernel }, Role::Other),
    ] {
        let roles = Vec::from_iter(metrics_of(&[metric]).iter().map(|it| it.role));
        assert_eq!(roles, [Role::CpuTime, role]);
    }
}

#[test]
fn an_address_is_one_function_only_in_modules_that_hold_the_same_code() {
    let id = |byte| Identity::BuildId(vec![byte]);
    let file = |size| Identity::File { size, modified_unix_ns: 1 };
    for (first, second, path, functions) in [
        (id(1), id(1), "moved", 1),
        (id(1), id(2), "lib", 2),
        (file(1), file(1), "lib", 1),
        (file(1), file(2), "lib", 2),
        (file(1), file(1), "other", 2),
        (Identity::Unknown, Identity::Unknown, "lib", 2),
    ] {
        let case = format!("{first:?}, and {second:?} in {path}");
        let both = [process(1, "lib", first, "f"), process(2, path, second, "g")];
        assert_eq!(profile_of(&records(both)).functions.len(), functions, "{case}");
    }
}

#[test]
fn processes_go_by_rank_host_and_start_and_times_count_from_the_first() {
    let places = [(None, "b", 100), (None, "a", 400), (None, "a", 200), (Some(0), "c", 300)];
    let placed = |(pid, (rank, host, start_unix_ns)): (u32, (_, &str, _))| recorded::Process {
        id: recorded::ProcessId { host: host.into(), pid, start_unix_ns, exec: 0 },
        rank,
        ..plain(pid)
    };
    let profile = profile_of(&records((0..).zip(places).map(placed)));
    let found = Vec::from_iter(profile.processes.iter().map(|it| (it.pid, it.start_ns)));
    assert_eq!(found, [(3, 200), (2, 100), (1, 300), (0, 0)]);
}

#[test]
fn each_thread_gets_its_own_chunks_in_order_of_time_with_their_losses() {
    const START_NS: u64 = 5_000_000;
    let mut process = plain(1);
    process.id.start_unix_ns = START_NS;
    process.tracks =
        Vec::from_iter((0..3).map(|index| Track { index, ..process.tracks[0].clone() }));
    let chunk = |track, after_ns, gaps_us: &[u32], lost| {
        Record::Trace(TraceChunk {
            process: process.id.clone(),
            track,
            start_unix_ns: START_NS + after_ns,
            gaps_us: gaps_us.into(),
            nodes: vec![0; gaps_us.len()],
            lost,
            ..TraceChunk::default()
        })
    };
    let chunks = [chunk(2, 5000, &[10], 3), chunk(0, 0, &[7], 0), chunk(2, 0, &[10, 10], 4)];
    let profile = profile_of(&[records([process]), chunks.into()].concat());
    let traces = [0, 1, 2].map(|position| {
        let trace = profile.trace(ThreadId { process: ProcessId(0), position }).unwrap();
        (Vec::from_iter(trace.samples.iter().map(|it| it.time_ns)), trace.lost)
    });
    assert_eq!(traces, [(vec![7000], 0), (vec![], 0), (vec![10_000, 15_000, 20_000], 7)]);
}
