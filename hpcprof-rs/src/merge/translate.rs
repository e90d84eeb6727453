//! The second pass: one process's record in the terms of the merged tree.

use super::survey::{ModuleKey, PathId, Step, Survey};
use super::waiting::Attendance;
use super::{call_sites, contexts, forwarding, live, names::Names};
use crate::database::ProcessBlocks;
use crate::model::details::blocks::MetricValues;
use crate::model::*;
use crate::read::{Files, Planned};
use crate::symbolize::Search;
use libsampler::profile::{self as recorded, Moment, Record, TraceChunk, Track, TrackKind};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::Range};

/// Translates any record that the survey saw.
#[derive(Serialize, Deserialize)]
pub struct Translator {
    survey: Survey,
    /// For each path, the context that takes its values.
    contexts: Vec<ContextId>,
    /// The contexts under `[any caller]`, which hold counts and in which no thread ever is.
    counted: Range<ContextId>,
    combines: Table<MetricId, Combine>,
    start_unix_ns: u64,
    processes: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Translated {
    pub process: Process,
    pub blocks: ProcessBlocks,
    pub sum: MetricValues,
    pub attendances: Vec<Attendance>,
    pub warnings: Vec<String>,
}

/// Costs by metric, in no order and with repeats.
type Costs = BTreeMap<MetricId, Vec<(ContextId, Cost)>>;

impl Translator {
    /// Fills in the profile's tree, and all that its contexts refer to.
    pub fn new(
        mut survey: Survey,
        processes: usize,
        search: &Search,
        profile: &mut Profile,
    ) -> Self {
        profile.metrics = survey.metrics.table();
        let names = Names::new(&survey, search, profile);
        let callers = forwarding::callers(&survey, &names, profile);
        let placements = contexts::grow(&survey, &callers, &names, profile);
        profile.call_sites = call_sites::find(&survey, &callers, &placements, profile);
        let tree = &profile.tree;
        let any_caller =
            tree.children(ContextId::ROOT).find(|&id| tree[id].scope == Scope::AnyCaller);
        Self {
            survey,
            contexts: placements.iter().map(|placement| placement.innermost).collect(),
            counted: any_caller.map_or(ContextId::ROOT..ContextId::ROOT, |id| id..tree[id].end),
            combines: profile.metrics.iter().map(|metric| metric.combine).collect(),
            start_unix_ns: profile.start_unix_ns,
            processes,
        }
    }

    pub fn translate(&self, files: &Files, mut planned: Planned) -> Result<Translated, String> {
        let mut warnings = Vec::new();
        let record = planned.read(files, &mut warnings);
        let chunks = planned.read_traces(files, &mut warnings);
        let translated = record.and_then(|record| Some((self.blocks(&record, &chunks)?, record)));
        let ((mut blocks, sum, attendances), record) =
            translated.ok_or("the profile changed while it was being read; try again")?;
        let facts = without_tables(self.place_positions(record));
        blocks.add_facts(&Record::Process(Box::new(facts.clone())));
        let process = Process::new(facts, self.start_unix_ns);
        Ok(Translated { process, blocks, sum, attendances, warnings })
    }

    /// `None` if the record holds anything that the survey did not see.
    fn blocks(
        &self,
        record: &recorded::Process,
        chunks: &[TraceChunk],
    ) -> Option<(ProcessBlocks, MetricValues, Vec<Attendance>)> {
        let modules = self.modules_of(record)?;
        let metrics = record.metrics.iter().map(|metric| self.survey.metrics.id(metric));
        let metrics: Vec<_> = metrics.collect::<Option<_>>()?;
        let (mut blocks, mut process_costs) = (ProcessBlocks::default(), Costs::new());
        let mut attendances = Vec::new();
        for (position, track) in record.tracks.iter().enumerate() {
            let contexts = self.contexts_of(track, &modules)?;
            let (mut costs, mut keyed) = (Costs::new(), Vec::new());
            for value in track.values.iter().filter(|it| it.amount > 0 || it.samples > 0) {
                let (metric, context) =
                    (metrics[usize::from(value.metric)], contexts[value.node as usize]);
                let cost = Cost { amount: value.amount, samples: value.samples };
                costs.entry(metric).or_default().push((context, cost));
                keyed.extend(
                    value.key.clone().map(|key| (metric, KeyedCost { context, key, cost })),
                );
            }
            let values = self.combined(costs);
            let own = &chunks[chunks.partition_point(|chunk| chunk.track < track.index)..];
            let own = &own[..own.partition_point(|chunk| chunk.track == track.index)];
            let start_ns = record.id.start_unix_ns.saturating_sub(self.start_unix_ns);
            let trace = match (own, &track.timeline[..]) {
                ([], []) => None,
                ([], _) => Some(self.timeline(track, start_ns, &contexts)),
                (chunks, _) => Some(self.trace(chunks, &contexts)),
            };
            blocks.add_thread(&values, &keyed, trace.as_ref());
            attendances.extend(track.meetings.as_ref().map(|meetings| {
                Attendance::new(meetings, (position, start_ns), &contexts, self.processes)
            }));
            for (metric, values) in values {
                process_costs.entry(metric).or_default().extend(values.iter());
            }
        }
        let sum = self.combined(process_costs);
        blocks.add_sum(&sum);
        Some((blocks, sum, attendances))
    }

    fn combined(&self, costs: Costs) -> MetricValues {
        costs.into_iter().map(|(id, costs)| (id, Values::new(costs, self.combines[id]))).collect()
    }

    /// The survey's index for each of a record's modules.
    pub fn modules_of(&self, record: &recorded::Process) -> Option<Vec<u32>> {
        let module = |it| Some(self.survey.modules.get_index_of(&ModuleKey::of(it))? as u32);
        record.modules.iter().map(module).collect()
    }

    /// Makes its positions refer to contexts, since they outlast its tables.
    fn place_positions(&self, mut record: recorded::Process) -> recorded::Process {
        let modules = self.modules_of(&record).unwrap_or_default();
        for position in &mut record.positions {
            let track = record.tracks.binary_search_by_key(&position.thread, |it| it.index).ok();
            let contexts = track.and_then(|it| self.contexts_of(&record.tracks[it], &modules));
            live::renumber(position.nodes_mut(), &contexts.unwrap_or_default());
        }
        record
    }

    /// The context of each of a track's nodes.
    pub fn contexts_of(&self, track: &Track, modules: &[u32]) -> Option<Vec<ContextId>> {
        let mut paths: Vec<PathId> = Vec::with_capacity(track.nodes.len());
        for node in &track.nodes {
            let parent = node.parent.map(|parent| paths[parent as usize]);
            let step =
                Step::of(&node.frame, modules, |it| self.survey.named_frames.get_index_of(it))?;
            paths.push(self.survey.paths.get_index_of(&(parent, step))? as PathId);
        }
        Some(paths.into_iter().map(|path| self.contexts[path as usize]).collect())
    }

    fn timeline(&self, track: &Track, start_ns: u64, contexts: &[ContextId]) -> Trace {
        let moments = &track.timeline;
        let sample = |moment: &Moment| {
            let end_ns = start_ns.saturating_add(moment.end_us.saturating_mul(1000));
            let weight_ns = moment.weight_us.saturating_mul(1000);
            // A stream's work was timed, so it does not stand for the gap before it.
            let duration_ns =
                if track.kind == TrackKind::Stream { weight_ns.min(end_ns) } else { 0 };
            let context = *contexts.get(moment.node as usize)?;
            Some(TraceSample { time_ns: end_ns - duration_ns, duration_ns, weight_ns, context })
        };
        let mut samples = Vec::from_iter(moments.iter().filter_map(sample));
        samples.sort_by_key(|sample| sample.time_ns);
        Trace { lost: (moments.len() - samples.len()) as u64, samples }
    }

    /// After a kill, a trace may name a node that was never written. Its index may be out of range,
    /// or taken by a node for counts, since those can follow the sampled ones.
    fn trace(&self, chunks: &[TraceChunk], contexts: &[ContextId]) -> Trace {
        let mut trace = Trace::default();
        trace.samples.reserve_exact(chunks.iter().map(|chunk| chunk.nodes.len()).sum());
        for chunk in chunks {
            let mut time_ns = chunk.start_unix_ns.saturating_sub(self.start_unix_ns);
            let mut durations = chunk.durations_ns.iter().copied();
            trace.lost = trace.lost.saturating_add(chunk.lost);
            for (&gap_us, &node) in chunk.gaps_us.iter().zip(&chunk.nodes) {
                time_ns = time_ns.saturating_add(u64::from(gap_us) * 1000);
                let duration_ns = durations.next().unwrap_or(0);
                match contexts.get(node as usize).filter(|it| !self.counted.contains(it)) {
                    Some(&context) => trace.samples.push(TraceSample {
                        time_ns,
                        duration_ns,
                        weight_ns: 0,
                        context,
                    }),
                    None => trace.lost = trace.lost.saturating_add(1),
                }
            }
        }
        trace.samples.sort_by_key(|sample| sample.time_ns);
        trace
    }
}

fn without_tables(mut record: recorded::Process) -> recorded::Process {
    (record.metrics, record.modules) = Default::default();
    record.tracks.iter_mut().for_each(|track| {
        (track.nodes, track.values, track.timeline, track.meetings) = Default::default()
    });
    record
}
