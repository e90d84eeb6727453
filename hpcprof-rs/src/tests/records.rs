//! Random jobs, small enough that their processes share many paths.

use libsampler::metric::{self, Descriptor};
use libsampler::profile::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

const MODULES: [&str; 3] = ["app", "libm", "libmpi"];
const FUNCTION_BYTES: u64 = 4;
const FUNCTIONS: u64 = 3;

pub const PEAK: Descriptor =
    Descriptor { name: "peak", role: Role::Other, combine: Combine::Max, ..metric::EVENT };
const SAMPLED: [Descriptor; 3] = [metric::CPU, metric::KERNEL, PEAK];
const COUNTED: [Descriptor; 2] = [metric::MPI_CALLS, metric::MPI_BYTES];

/// The name of the function that a frame of a [`job`] is in.
pub fn function_name(module: &[u8], address: u64) -> String {
    format!("{}_{}", String::from_utf8_lossy(module), address / FUNCTION_BYTES)
}

fn module(name: &str) -> Module {
    let symbol = |address| Symbol {
        address,
        size: FUNCTION_BYTES,
        name: function_name(name.as_bytes(), address),
    };
    Module {
        path: name.into(),
        role: ModuleRole::Library,
        identity: Identity::BuildId(name.into()),
        symbols: (0..FUNCTIONS).map(|number| symbol(number * FUNCTION_BYTES)).collect(),
    }
}

fn frame() -> impl Strategy<Value = Frame> {
    let code = (0..MODULES.len() as u16, 0..FUNCTIONS * FUNCTION_BYTES);
    prop_oneof![
        8 => code.prop_map(|(module, address)| Frame::Code { module, address }),
        1 => Just(Partial::NoRule.into()),
        1 => Just(Marker::OpenMpIdle.into()),
        1 => "[ab]".prop_map(|name| Frame::named(FrameKind::Marker, &name)),
        1 => "[ab]".prop_map(|name| Frame::named(FrameKind::Function, &name)),
    ]
}

fn thread() -> impl Strategy<Value = Track> {
    let nodes = vec((any::<Index>(), frame(), 0..SAMPLED.len() as u16, 0..1_000_000u64), 0..24);
    let sites = vec((prop_oneof!["MPI_Send", "MPI_Get"], frame(), 1..1000u64), 0..3);
    (nodes, sites).prop_map(|(nodes, sites)| {
        let mut thread = Track::default();
        for (node, (parent, frame, metric, amount)) in (0..).zip(nodes) {
            let parent = (parent.index(node as usize + 1) as u32).checked_sub(1);
            thread.nodes.push(Node { parent, frame });
            thread.values.push(Value { node, metric, key: None, amount, samples: 1 });
        }
        for (function, caller, calls) in sites {
            let path =
                [Marker::AnyCaller.into(), caller, Frame::named(FrameKind::Operation, &function)];
            let node = path.into_iter().fold(None, |parent, it| Some(thread.add_node(parent, it)));
            let counts = [(Some(Key::Number(4)), calls), (None, 8 * calls)];
            for (metric, (key, amount)) in (SAMPLED.len() as u16..).zip(counts) {
                thread.values.push(Value { node: node.unwrap(), metric, key, amount, samples: 0 });
            }
        }
        thread
    })
}

/// Each process has its modules and metrics in an order of its own.
pub fn job() -> impl Strategy<Value = Vec<Process>> {
    let modules = Just(MODULES.map(module).to_vec()).prop_shuffle();
    let metrics = Just(SAMPLED.to_vec())
        .prop_shuffle()
        .prop_map(|sampled| Vec::from_iter(sampled.into_iter().chain(COUNTED).map(Metric::from)));
    vec((modules, metrics, vec(thread(), 1..4)), 1..6).prop_map(|processes| {
        let process = |(rank, (modules, metrics, threads)): (u32, (_, _, Vec<Track>))| Process {
            id: ProcessId { pid: rank, ..ProcessId::default() },
            ending: Ending::Exited,
            rank: Some(rank),
            modules,
            metrics,
            tracks: (0..).zip(threads).map(|(index, thread)| Track { index, ..thread }).collect(),
            ..Process::default()
        };
        (0..).zip(processes).map(process).collect()
    })
}

/// Each process, and a trace that visits all its first thread's nodes a millisecond apart.
pub fn records_of(job: &[Process]) -> Vec<Record> {
    let both = |process: &Process| {
        let nodes = Vec::from_iter(0..process.tracks[0].nodes.len() as u32);
        let (id, gaps_us) = (process.id.clone(), vec![1000; nodes.len()]);
        let trace = TraceChunk { process: id, gaps_us, nodes, ..TraceChunk::default() };
        [Record::Process(Box::new(process.clone())), Record::Trace(trace)]
    };
    job.iter().flat_map(both).collect()
}
