//! Profiles written from a description, so that every figure in a report is known beforehand.

use libsampler::metric::{self, Descriptor};
use libsampler::profile::*;
use scenarios::Scratch;
use std::path::PathBuf;

const PERIOD_NS: u64 = 4_000_000;
const FUNCTION_BYTES: u64 = 0x100;

pub const CPU: &str = metric::CPU.name;

/// A process with no samples yet.
pub struct Program(pub Process);

fn position<T>(
    items: &mut Vec<T>,
    is_it: impl Fn(&T) -> bool,
    new: impl FnOnce(usize) -> T,
) -> usize {
    items.iter().position(is_it).unwrap_or_else(|| {
        items.push(new(items.len()));
        items.len() - 1
    })
}

fn node_at(track: &mut Track, frames: Vec<Frame>) -> u32 {
    let node = frames.into_iter().fold(None, |parent, frame| {
        let node = Node { parent, frame };
        Some(position(&mut track.nodes, |known| *known == node, |_| node.clone()) as u32)
    });
    node.unwrap()
}

fn clock(descriptor: Descriptor) -> Metric {
    Metric { period: PERIOD_NS, ..descriptor.into() }
}

impl Program {
    pub fn new(rank: Option<u32>) -> Self {
        let id =
            ProcessId { host: "node1".into(), pid: 100 + rank.unwrap_or(0), ..Default::default() };
        Self(Process {
            id,
            ending: Ending::Exited,
            rank,
            executable: b"/nowhere/app".into(),
            peak_memory_bytes: 64 << 20,
            metrics: vec![clock(metric::CPU), clock(metric::KERNEL), metric::FAULTS.into()],
            ..Process::default()
        })
    }

    pub fn with_metric(mut self, metric: impl Into<Metric>) -> Self {
        self.0.metrics.push(metric.into());
        self
    }

    pub fn with_event(self, name: &'static str, unit: Unit, source: &'static str) -> Self {
        self.with_metric(Descriptor { name, unit, source, ..metric::EVENT })
    }

    /// `name`, `library!name` or a marker's description in brackets.
    fn frame(&mut self, word: &str) -> Frame {
        if word == "[partial]" {
            return Partial::NoRule.into();
        } else if let Some(words) = word.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            return Frame::named(FrameKind::Marker, words);
        }
        let (library, name) = word.split_once('!').unwrap_or(("app", word));
        let path = format!("/nowhere/{library}").into_bytes();
        let role = if library == "app" { ModuleRole::Executable } else { ModuleRole::Library };
        let new = |_| Module {
            path: path.clone(),
            role,
            identity: Identity::Unknown,
            symbols: Vec::new(),
        };
        let module = position(&mut self.0.modules, |module| module.path == path, new);
        // The address follows from the name, since all ranks must agree on it.
        let hash = name.bytes().fold(0_u64, |hash, byte| (hash * 131 + u64::from(byte)) % 999_983);
        let address = (hash + 1) * FUNCTION_BYTES;
        let new = |_| Symbol { address, size: FUNCTION_BYTES, name: name.into() };
        position(&mut self.0.modules[module].symbols, |symbol| symbol.name == name, new);
        Frame::Code { module: module as u16, address: address + 1 }
    }

    pub fn thread(&mut self, index: u32) -> &mut Track {
        let new = |_| Track { index, ..Track::default() };
        let found = position(&mut self.0.tracks, |thread| thread.index == index, new);
        &mut self.0.tracks[found]
    }

    /// Adds seconds, or a count, at the end of the path `a;b;c`.
    pub fn add(mut self, thread: u32, name: &str, path: &str, amount: f64) -> Self {
        let frames: Vec<_> = path.split(';').map(|word| self.frame(word)).collect();
        let metric = self.0.metrics.iter().position(|metric| metric.name == name).unwrap();
        let scale = if self.0.metrics[metric].unit == Unit::Nanoseconds { 1e9 } else { 1.0 };
        let amount = (amount * scale).round() as u64;
        let thread = self.thread(thread);
        let node = node_at(thread, frames);
        let samples = amount.div_ceil(PERIOD_NS);
        thread.values.push(Value { node, metric: metric as u16, key: None, amount, samples });
        if name == CPU {
            thread.usage.cpu_ns += amount;
            thread.sampling.samples += samples;
            thread.sampling.handler_ns += samples * 2000;
            thread.sampling.worst_handler_ns = 38_000;
            thread.sampling.partial.extend(
                path.starts_with("[partial]").then(|| (Partial::NoRule.describe().into(), samples)),
            );
        }
        self
    }

    /// CPU time of the main thread.
    pub fn spend(self, path: &str, seconds: f64) -> Self {
        self.add(0, CPU, path, seconds)
    }

    /// Counted calls of one size from the end of a path, and their time inside the library.
    pub fn call(mut self, path: &str, function: &str, calls: u64, size: u64, seconds: f64) -> Self {
        let caller = self.frame(path.rsplit(';').next().unwrap());
        let frames =
            vec![Marker::AnyCaller.into(), caller, Frame::named(FrameKind::Operation, function)];
        let node = node_at(self.thread(0), frames);
        let class = Key::Number((u64::BITS - size.leading_zeros()).into());
        let counts =
            [(metric::MPI_CALLS, Some(class), calls), (metric::MPI_BYTES, None, calls * size)];
        for (metric, key, amount) in counts {
            let metric = self.0.metric_index(metric.into());
            self.thread(0).values.push(Value { node, metric, key, amount, samples: 0 });
        }
        self.spend(
            &format!("{path};libmpi.so.40!P{function};libopen-pal.so.40!opal_progress"),
            seconds,
        )
    }
}

/// Threads that were given no end live as long as the busiest thread of the job runs.
pub fn write(scratch: &Scratch, programs: impl IntoIterator<Item = Program>) -> PathBuf {
    let mut processes: Vec<_> = programs.into_iter().map(|program| program.0).collect();
    let threads = processes.iter().flat_map(|process| &process.tracks);
    let busy = |it: &Track| it.end_ns.max(it.usage.cpu_ns + it.usage.descheduled_ns.unwrap_or(0));
    let wall_ns = threads.map(busy).max().unwrap_or(0);
    for process in &mut processes {
        process.wall_ns = wall_ns;
        process.cpu_ns = process.tracks.iter().map(|thread| thread.usage.cpu_ns).sum();
        process.tracks.iter_mut().filter(|it| it.end_ns == 0).for_each(|it| it.end_ns = wall_ns);
    }
    let records = processes.into_iter().flat_map(|it| Record::Process(Box::new(it)).encode());
    let folder = scratch.new_path("synthetic");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("node1").with_extension(PROFILE_EXTENSION), Vec::from_iter(records))
        .unwrap();
    folder
}
