//! Profiles written by hand, for what no real run produces on demand.

use crate::Scratch;
use libsampler::profile::*;
use std::path::PathBuf;

/// One rank of `ranks`, which spent so many milliseconds on each path such as `main;solve`.
pub fn made_up_rank(rank: u32, ranks: u32, paths: &[(&str, u64)]) -> Process {
    let (mut thread, mut symbols) = (Track::default(), Vec::<Symbol>::new());
    for (path, milliseconds) in paths {
        let mut parent = None;
        for name in path.split(';') {
            let known = symbols.iter().position(|symbol| symbol.name == name);
            let address = known.unwrap_or(symbols.len()) as u64;
            symbols.extend(known.is_none().then(|| Symbol { address, size: 1, name: name.into() }));
            parent = Some(thread.add_node(parent, Frame::Code { module: 0, address }));
        }
        let amount = milliseconds * 1_000_000;
        thread.values.push(Value {
            node: parent.unwrap(),
            metric: 0,
            key: None,
            amount,
            samples: 1,
        });
        thread.sampling.samples += 1;
        thread.usage.cpu_ns += amount;
    }
    thread.end_ns = thread.usage.cpu_ns;
    let (role, identity) = (ModuleRole::Executable, Identity::Unknown);
    Process {
        id: ProcessId { host: "node".into(), pid: 100 + rank, ..ProcessId::default() },
        ending: Ending::Exited,
        job: Job { key: "job".into(), ranks: Some(ranks), chosen_ranks: Vec::new() },
        rank: Some(rank),
        executable: b"app".into(),
        wall_ns: thread.end_ns,
        cpu_ns: thread.usage.cpu_ns,
        metrics: vec![libsampler::metric::CPU.into()],
        modules: vec![Module { path: b"app".into(), role, identity, symbols }],
        tracks: vec![thread],
        ..Process::default()
    }
}

pub fn file_of(processes: impl IntoIterator<Item = Process>) -> Vec<u8> {
    processes.into_iter().flat_map(|it| Record::Process(Box::new(it)).encode()).collect()
}

/// A record with any payload at all, as a writer of that version would frame it.
pub fn framed(version: u16, payload: &[u8]) -> Vec<u8> {
    let [length, checksum] = [payload.len() as u32, crc32fast::hash(payload)].map(u32::to_le_bytes);
    let header = [&b"\x89HPCRS"[..], &version.to_le_bytes(), &length, &length, &checksum].concat();
    [&header, &crc32fast::hash(&header).to_le_bytes()[..], payload].concat()
}

impl Scratch {
    /// A new directory with these files in it.
    pub fn directory_of(&self, files: &[(&str, Vec<u8>)]) -> PathBuf {
        let directory = self.new_path("profile");
        std::fs::create_dir(&directory).unwrap();
        files.iter().for_each(|(name, bytes)| std::fs::write(directory.join(name), bytes).unwrap());
        directory
    }
}
