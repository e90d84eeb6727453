//! A right checksum does not make a record sound. Later stages rely on what is checked here.

use anyhow::{Result, ensure};
use libsampler::profile::{Frame, Key, Process, TraceChunk, Track};

/// Far above what a run can ask for. Views keep a column for each metric.
const MOST_METRICS: usize = 256;
/// These texts are copied for many contexts. Linux allows no longer path.
const LONGEST_PATH: usize = 4096;
/// A device's kernel goes by its mangled C++ name, which can be many kilobytes long.
const LONGEST_NAME: usize = 1 << 16;

/// The tracks must be sorted.
pub fn check_process(process: &Process) -> Result<()> {
    ensure!(process.metrics.len() <= MOST_METRICS, "it has more than {MOST_METRICS} metrics");
    let paths_fit = process.modules.iter().all(|module| module.path.len() <= LONGEST_PATH);
    ensure!(paths_fit, "a module has an impossible path");
    let distinct = process.tracks.is_sorted_by(|a, b| a.index < b.index);
    ensure!(distinct, "two threads have one number");
    process.tracks.iter().try_for_each(|track| check_track(process, track))
}

fn check_track(process: &Process, track: &Track) -> Result<()> {
    for (index, node) in track.nodes.iter().enumerate() {
        let in_order = node.parent.is_none_or(|parent| (parent as usize) < index);
        ensure!(in_order, "a context comes before its parent");
        match &node.frame {
            Frame::Code { module, .. } => {
                let is_known = usize::from(*module) < process.modules.len();
                ensure!(is_known, "a context is in an unknown module");
            }
            Frame::Named(frame) => {
                let file_fits = frame.file.as_ref().is_none_or(|it| it.len() <= LONGEST_PATH);
                let fits = file_fits && frame.name.len() <= LONGEST_NAME;
                ensure!(fits, "a context has an impossible name");
            }
        }
    }
    for value in &track.values {
        ensure!((value.node as usize) < track.nodes.len(), "a value has an unknown context");
        ensure!(usize::from(value.metric) < process.metrics.len(), "a value has an unknown metric");
        if let Some(Key::Text(key)) = &value.key {
            ensure!(key.len() <= LONGEST_PATH, "a value has an impossible key");
        }
    }
    Ok(())
}

pub fn check_trace(chunk: &TraceChunk) -> Result<()> {
    let durations_fit = [0, chunk.nodes.len()].contains(&chunk.durations_ns.len());
    let pairs_up = chunk.gaps_us.len() == chunk.nodes.len() && durations_fit;
    ensure!(pairs_up, "its times and contexts do not pair up");
    Ok(())
}
