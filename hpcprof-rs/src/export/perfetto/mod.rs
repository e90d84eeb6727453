//! A Perfetto trace: each track's call stack over time as nested slices, and each process's memory.

mod messages;

use super::keys;
use crate::analysis::{phases::phases, reported};
use crate::model::*;
use anyhow::Result;
use messages::{Argument, Event, Interned, Kind, Packet, Track};
use prost::Message;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::io::Write;

const SEQUENCE: u32 = 1;

pub fn write(
    profile: &Profile,
    metrics: &[MetricId],
    selection: Selection,
    out: &mut dyn Write,
) -> Result<()> {
    let mut trace =
        Trace { profile, metrics, selection, out, tracks: 0, frames: Default::default() };
    trace.packet(Packet { flags: messages::STARTS_TABLES, ..Packet::default() })?;
    profile.selected_processes(selection).try_for_each(|id| trace.process(id))
}

struct Trace<'a> {
    profile: &'a Profile,
    metrics: &'a [MetricId],
    selection: Selection,
    out: &'a mut dyn Write,
    tracks: u32,
    /// The number under which each frame's name and place have been written.
    frames: FxHashMap<Scope, u64>,
}

impl Trace<'_> {
    /// Messages that follow one another read as one, so only one packet is in memory.
    fn packet(&mut self, packet: Packet) -> Result<()> {
        let packets = vec![Packet { sequence: SEQUENCE, ..packet }];
        Ok(self.out.write_all(&messages::Trace { packets }.encode_to_vec())?)
    }

    /// Perfetto joins tracks by pid and tid, and those repeat across nodes. So `describe` gets a
    /// number of the track's own to use for them.
    fn track(&mut self, describe: impl FnOnce(u32) -> Track) -> Result<u32> {
        self.tracks += 1;
        let track = Track { id: self.tracks.into(), ..describe(self.tracks) };
        self.packet(Packet { track: Some(track), ..Packet::default() })?;
        Ok(self.tracks)
    }

    fn event(&mut self, track: u32, time_ns: u64, kind: Kind, event: Event) -> Result<()> {
        let event = Some(Event { track: track.into(), kind: kind as u32, ..event });
        let flags = messages::NEEDS_TABLES;
        self.packet(Packet { time_ns: Some(time_ns), event, flags, ..Packet::default() })
    }

    fn process(&mut self, id: ProcessId) -> Result<()> {
        let process = &self.profile.processes[id];
        let rank = process.rank.map_or(String::new(), |rank| format!(" rank {rank}"));
        let Process { executable, pid, host, .. } = process;
        let name = format!("{}{rank} (pid {pid} on {host})", file_name(executable));
        let owner = self.track(|pid| {
            let process = messages::Process { pid, command: process.arguments.clone(), name };
            Track { process: Some(process), ..Track::default() }
        })?;
        for thread in self.profile.threads_in(id, self.selection) {
            self.thread(owner, thread)?;
        }
        if process.resident.is_empty() {
            return Ok(());
        }
        let counter = Some(messages::Counter { unit: messages::BYTES });
        let name = "resident memory".into();
        let memory =
            self.track(|_| Track { name, parent: owner.into(), counter, ..Track::default() })?;
        process.sizes().try_for_each(|(time_ns, bytes)| {
            self.event(
                memory,
                time_ns,
                Kind::Counter,
                Event { value: Some(bytes), ..Event::default() },
            )
        })
    }

    fn thread(&mut self, owner: u32, id: ThreadId) -> Result<()> {
        let (tree, thread) = (&self.profile.tree, self.profile.thread(id));
        let name = thread.label();
        let track = self.track(|tid| match thread.is_on_cpu() {
            true => Track {
                thread: Some(messages::Thread { pid: owner, tid, name }),
                ..Track::default()
            },
            false => Track { name, parent: owner.into(), ..Track::default() },
        })?;
        let (mut open, mut now) = (Vec::<ContextId>::new(), 0);
        let last = Stretch { end_ns: 0, context: None };
        for Stretch { end_ns, context } in phases(self.profile, id)?.into_iter().chain([last]) {
            let above = context.into_iter().flat_map(|it| tree.ancestry(it));
            let mut stack = Vec::from_iter(above.filter(|&it| tree[it].scope.is_frame()));
            stack.reverse();
            // Calls of one function from two lines cannot be told from one call.
            let same = open
                .iter()
                .zip(&stack)
                .take_while(|&(&a, &b)| tree[a].scope == tree[b].scope)
                .count();
            for _ in same..open.len() {
                self.event(track, now, Kind::End, Event::default())?;
            }
            for &frame in &stack[same..] {
                let event = self.frame(frame)?;
                self.event(track, now, Kind::Begin, event)?;
            }
            (open, now) = (stack, now.max(end_ns));
        }
        let totals =
            Event { name: "totals".into(), arguments: self.totals(id)?, ..Event::default() };
        self.event(track, now.max(thread.end_ns), Kind::Instant, totals)
    }

    /// An event that names a frame. The name is written when it is first needed.
    fn frame(&mut self, frame: ContextId) -> Result<Event> {
        let (profile, new) = (self.profile, self.frames.len() as u64 + 1);
        let id = *self.frames.entry(profile.tree[frame].scope).or_insert(new);
        let function = profile.tree[frame].scope.function();
        let definition = function.and_then(|it| profile.functions[it].definition);
        if id == new {
            let place = |Location { file, line }| messages::Place {
                id,
                file: profile.files[file].path.clone(),
                line,
            };
            let names = vec![messages::Name { id, text: profile.label(frame) }];
            let interned =
                Some(Interned { names, places: definition.into_iter().map(place).collect() });
            self.packet(Packet { interned, flags: messages::NEEDS_TABLES, ..Packet::default() })?;
        }
        Ok(Event { name_id: id, place_id: definition.map_or(0, |_| id), ..Event::default() })
    }

    /// The track's total of each metric, and of each of its keys.
    fn totals(&self, thread: ThreadId) -> Result<Vec<Argument>> {
        let mut arguments = Vec::new();
        for &id in self.metrics {
            let metric = &self.profile.metrics[id];
            let argument = |name, amount| Argument {
                name,
                value: Some(reported(amount, metric.unit)),
                entries: Vec::new(),
            };
            let total = self.profile.part_in_totals(thread, id, self.selection)?.total().amount;
            arguments.extend((total > 0).then(|| argument(metric.name.clone(), total)));
            let mut by_key = BTreeMap::<Key, u64>::new();
            for ((_, key), amount) in keys::amounts(self.profile, [thread], id)? {
                let sum = by_key.entry(key).or_default();
                *sum = metric.combine.of(*sum, amount);
            }
            if let Some(kind) = keys::kind(self.profile, id).filter(|_| !by_key.is_empty()) {
                let entries =
                    by_key.iter().map(|(key, &it)| argument(keys::text(key), it)).collect();
                arguments.push(Argument {
                    name: format!("{} by {kind}", metric.name),
                    value: None,
                    entries,
                });
            }
        }
        Ok(arguments)
    }
}
