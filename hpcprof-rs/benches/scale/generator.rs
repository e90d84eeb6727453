//! Makes a large job out of a small one. Every thread gets a whole, varied copy of a real tree.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use libsampler::profile::{self as recorded, Frame, PROFILE_EXTENSION, Process, Record, Track};
use rayon::prelude::*;
use std::path::Path;

const THREADS_PER_NODE: u32 = 128;
/// A leaf may move back by up to this many bytes, as another rank's samples would differ.
const LARGEST_SHIFT: u64 = 16;

#[derive(Clone, Copy)]
pub struct Size {
    pub ranks: u32,
    pub threads: u32,
}

impl std::str::FromStr for Size {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (ranks, threads) = text.split_once('x').context("write RANKSxTHREADS")?;
        Ok(Self { ranks: ranks.parse()?, threads: threads.parse()? })
    }
}

/// The processes of a profile that are worth copying.
pub fn originals(profile: &Path) -> Result<Vec<Process>> {
    let mut found = Vec::new();
    for entry in profile.read_dir().with_context(|| profile.display().to_string())? {
        let path = entry?.path();
        if path.extension() != Some(PROFILE_EXTENSION.as_ref()) {
            continue;
        }
        for (_, framed) in recorded::records(&std::fs::read(path)?) {
            if let Record::Process(process) = framed?.decode()?
                && process.rank.is_some()
                && !process.helper
            {
                found.push(*process);
            }
        }
    }
    ensure!(!found.is_empty(), "{} has no ranks", profile.display());
    Ok(found)
}

/// Writes one file for each node, and returns the number of values in them all.
pub fn write(originals: &[Process], size: Size, grafts: u32, folder: &Path) -> Result<usize> {
    std::fs::create_dir_all(folder)?;
    let ranks = Vec::from_iter(0..size.ranks);
    let nodes = ranks.par_chunks((THREADS_PER_NODE / size.threads).max(1) as usize).enumerate();
    let each = nodes.map(|(node, ranks)| {
        let (host, mut bytes, mut values) = (format!("node{node}"), Vec::new(), 0);
        for &rank in ranks {
            let mut process = vary_process(&originals[rank as usize % originals.len()], rank, size);
            process.id.host.clone_from(&host);
            process.tracks.iter_mut().for_each(|thread| graft(thread, grafts, rank));
            values += process.tracks.iter().map(|thread| thread.values.len()).sum::<usize>();
            bytes.extend(Record::Process(Box::new(process)).encode());
        }
        std::fs::write(folder.join(host).with_extension(PROFILE_EXTENSION), bytes)?;
        Ok(values)
    });
    each.sum()
}

fn vary_process(original: &Process, rank: u32, size: Size) -> Process {
    let mut random = Rng::with_seed(rank.into());
    let load = 0.8 + 0.2 * random.f64();
    let busiest = original.tracks.iter().max_by_key(|thread| thread.usage.cpu_ns);
    let vary = |index| Some(vary_thread(busiest?, index, load, &mut random));
    let tracks: Vec<_> = (0..size.threads).filter_map(vary).collect();
    let cpu_ns = tracks.iter().map(|thread| thread.usage.cpu_ns).sum();
    let mut process = Process { rank: Some(rank), tracks, cpu_ns, ..original.clone() };
    (process.id.pid, process.job.ranks) = (rank, Some(size.ranks));
    process
}

fn vary_thread(original: &Track, index: u32, load: f64, random: &mut Rng) -> Track {
    let mut thread = Track { index, affinity: Vec::new(), ..original.clone() };
    // Only a rank's first thread makes MPI calls, whose counts have no samples.
    thread.values.retain(|value| index == 0 || value.samples > 0);
    let mut is_leaf = vec![true; thread.nodes.len()];
    thread.nodes.iter().filter_map(|node| node.parent).for_each(|it| is_leaf[it as usize] = false);
    for (node, is_leaf) in thread.nodes.iter_mut().zip(is_leaf) {
        if let (true, Frame::Code { address, .. }) = (is_leaf, &mut node.frame) {
            *address = address.saturating_sub(random.u64(..LARGEST_SHIFT));
        }
    }
    for value in thread.values.iter_mut().filter(|value| value.samples > 0) {
        value.amount = (value.amount as f64 * load * (0.8 + 0.4 * random.f64())) as u64;
    }
    thread.usage.cpu_ns = (thread.usage.cpu_ns as f64 * load) as u64;
    thread
}

/// Adds sampled calls at random places, so that the merged tree grows with the ranks.
fn graft(thread: &mut Track, grafts: u32, rank: u32) {
    let mut random = Rng::with_seed(rank.into());
    let least = thread.values.iter().filter(|it| it.metric == 0 && it.samples > 0);
    let Some(value) = least.min_by_key(|it| it.amount).cloned() else { return };
    for _ in 0..grafts {
        let node = thread.nodes.len() as u32;
        let frame = thread.nodes[random.u32(..node) as usize].frame.clone();
        thread.nodes.push(recorded::Node { parent: Some(random.u32(..node)), frame });
        thread.values.push(recorded::Value { node, ..value.clone() });
    }
}
