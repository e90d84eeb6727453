//! Shares each file's exact counts out among the paths of the calls that were drawn on it.

use super::balance::Draft;
use super::clocks::Clocks;
use super::memory::{bytes, list};
use super::metrics::Metrics;
use super::paths::in_proportion;
use super::thread::ThreadState;
use libsampler::file_names::with_any_numbers;
use libsampler::frame::{Frame, Marker};
use libsampler::metric::OF_FILES;
use libsampler::profile::{KernelIo, Key};
use libsampler::shared::{
    CALL_PARTS, FileOperation, FileRecord, FileTally, NOT_A_FILE, ONLY_ITSELF, Region,
};
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

/// As [`OF_FILES`] lists them.
type Amounts = [u64; 4];
const CALLS: usize = 2;
const TIME: usize = 3;

/// A place among the drafts, and a node of that thread's tree if the path is known.
type Path = (usize, Option<u32>);

/// What one tally's drawn calls say of each path.
#[derive(Default)]
struct Draws {
    /// Those that stand only for themselves, and those that stand for the rest.
    own: BTreeMap<Path, Amounts>,
    sampled: BTreeMap<Path, Amounts>,
}

/// Replaces the drafts' drawn calls with values by file.
pub fn weigh(
    region: Region,
    (drafts, threads): (&mut [Draft], &mut BTreeMap<u32, ThreadState>),
    metrics: &mut Metrics,
    clocks: &Clocks,
) {
    let places = OF_FILES.map(|it| metrics.place(&it.into()));
    let draws = take_draws(drafts, places);
    let tallies = list::<FileTally>(region, &region.header().files.tallies);
    let likeness =
        |tally: &FileTally| (tally.operation.load(Relaxed), tally.fingerprint.load(Relaxed));
    // One path for each tally, so that choosing among them goes by how common each path is.
    let mut alike = HashMap::<_, Vec<Path>>::new();
    for (offset, tally) in &tallies {
        let paths = draws.get(offset).into_iter().flat_map(|it| it.own.iter().chain(&it.sampled));
        let main = paths.max_by_key(|(_, amounts)| amounts[CALLS]);
        alike.entry(likeness(tally)).or_default().extend(main.map(|(&path, _)| path));
    }
    let (mut names, rate) = (HashMap::new(), clocks.rate());
    for (nth, (offset, tally)) in tallies.into_iter().enumerate() {
        let file = tally.file.load(Relaxed);
        let name = names.entry(file).or_insert_with(|| name_of(region, file));
        let Some((name, operation)) = name.as_ref().zip(operation_of(tally)) else { continue };
        let thread = drafts.binary_search_by_key(&tally.thread.load(Relaxed), |it| it.thread.index);
        let paths = alike.get(&likeness(tally)).filter(|paths| !paths.is_empty());
        let likely = paths.map_or((thread.unwrap_or(0), None), |paths| paths[nth % paths.len()]);
        for (metric, exact) in counts(tally, operation).into_iter().enumerate() {
            let shares = draws
                .get(&offset)
                .map_or_else(|| vec![(likely, exact)], |it| it.share(metric, exact));
            for ((draft, node), amount) in shares.into_iter().filter(|it| it.1 != 0) {
                let Some(draft) = drafts.get_mut(draft) else { continue };
                let Some(ThreadState { tree, .. }) = threads.get_mut(&draft.offset) else {
                    continue;
                };
                let caller =
                    node.unwrap_or_else(|| tree.child(None, Frame::Marker(Marker::Unsampled)));
                let leaf = tree.child(Some(caller), Frame::Marker(operation.marker()));
                let amount = if metric == TIME { (amount as f64 * rate) as u64 } else { amount };
                draft.weights.add_keyed(places[metric], leaf, name.clone(), amount);
            }
        }
    }
}

/// By the offsets of their tallies.
fn take_draws(drafts: &mut [Draft], places: [u16; 4]) -> HashMap<u32, Draws> {
    let mut draws = HashMap::<u32, Draws>::new();
    for (thread, draft) in drafts.iter_mut().enumerate() {
        for (metric, place) in places.into_iter().enumerate() {
            for (node, key, amount) in draft.weights.take_keyed(place) {
                let Key::Number(key) = key else { continue };
                let Draws { own, sampled } = draws.entry((key & !ONLY_ITSELF) as u32).or_default();
                let paths = if key & ONLY_ITSELF != 0 { own } else { sampled };
                paths.entry((thread, Some(node))).or_default()[metric] = amount;
            }
        }
    }
    draws
}

impl Draws {
    /// The parts add up to `exact`.
    fn share(&self, metric: usize, exact: u64) -> Vec<(Path, u64)> {
        let divide = |whole, paths: &BTreeMap<Path, Amounts>| {
            let has_any = paths.values().any(|it| it[metric] != 0);
            let weights =
                paths.values().map(|it| if has_any { it[metric] } else { it[CALLS].max(1) });
            Vec::from_iter(paths.keys().copied().zip(in_proportion(whole, weights)))
        };
        let known = self.own.values().map(|it| it[metric]).fold(0, u64::saturating_add);
        let known = if metric == CALLS { known / CALL_PARTS } else { known };
        let known = if self.sampled.is_empty() { exact } else { known.min(exact) };
        [divide(known, &self.own), divide(exact - known, &self.sampled)].concat()
    }
}

fn operation_of(tally: &FileTally) -> Option<FileOperation> {
    FileOperation::ALL.get(tally.operation.load(Relaxed) as usize).copied()
}

fn name_of(region: Region, file: u32) -> Option<Key> {
    let record = region.get::<FileRecord>(file)?;
    let name = Vec::from_iter(with_any_numbers(
        &bytes(region, &record.name),
        record.varying.load(Relaxed),
    ));
    (!name.is_empty()).then(|| Key::Text(String::from_utf8_lossy(&name).into_owned().into()))
}

/// With time in cycles.
fn counts(tally: &FileTally, operation: FileOperation) -> Amounts {
    let FileTally { calls, bytes, timed_calls, cycles, quick_calls, quick_cycles, .. } = tally;
    let [calls, bytes, timed, cycles, quick] =
        [calls, bytes, timed_calls, cycles, quick_cycles].map(|it| it.load(Relaxed));
    let untimed =
        (quick / quick_calls.load(Relaxed).max(1)).saturating_mul(calls.saturating_sub(timed));
    let written = if operation == FileOperation::Write { bytes } else { 0 };
    [bytes - written, written, calls, cycles.saturating_add(untimed)]
}

/// Call it before the tallies are read, so that a running process's latest bytes are not taken for missing.
pub fn reconcile(region: Region, io_bytes: impl FnOnce() -> Option<[u64; 2]>) -> Option<KernelIo> {
    let account = &region.header().files;
    let now = (account.can_reconcile.load(Relaxed) != 0).then(io_bytes)??;
    let [read, written] =
        [0, 1].map(|nth| now[nth].saturating_sub(account.kernel_at_start[nth].load(Relaxed)));
    let mut others = list::<FileTally>(region, &account.tallies);
    others.retain(|(_, tally)| tally.file.load(Relaxed) == NOT_A_FILE);
    let of_others = |operation| {
        let tallies = others.iter().filter(|(_, tally)| operation_of(tally) == Some(operation));
        tallies.map(|(_, tally)| tally.bytes.load(Relaxed)).fold(0, u64::saturating_add)
    };
    Some(KernelIo {
        read,
        written: written.saturating_add(account.unflushed_bytes.load(Relaxed)),
        other_read: of_others(FileOperation::Read),
        other_written: of_others(FileOperation::Write),
    })
}
