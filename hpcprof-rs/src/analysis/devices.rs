//! The devices that a run used, and the totals of each kernel and kind of copy.

use super::calls::{CallId, NameId};
use super::{Analysis, ratio, seconds};
use crate::model::{Key, Role};
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Debug, Serialize)]
pub struct Gpus {
    pub devices: Vec<Device>,
    /// Both have the longest first. Fills and mappings are among the transfers.
    pub kernels: Vec<Work>,
    pub transfers: Vec<Work>,
}

#[derive(Debug, Serialize)]
pub struct Device {
    pub name: String,
    /// Of kernels and transfers. Streams that overlap each count.
    pub seconds: f64,
    /// From the start of the first process that uses it to the end of the last.
    pub held_seconds: f64,
    /// `None` for one rank or thread, which may have only a part of the device.
    pub idle_seconds: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Work {
    pub name: String,
    pub seconds: f64,
    pub launches: u64,
    pub bytes: u64,
    /// Where it is in the tree.
    #[serde(skip)]
    pub calls: Vec<CallId>,
}

impl Gpus {
    /// `None` if the selection has no work on a device.
    pub fn new(analysis: &Analysis) -> Result<Option<Self>> {
        let devices = devices(analysis)?;
        if devices.is_empty() {
            return Ok(None);
        }
        // No kernel's name can start with a bracket.
        let (transfers, kernels) =
            work(analysis)?.into_iter().partition(|it| it.name.starts_with('['));
        Ok(Some(Self { devices, kernels, transfers }))
    }

    /// The seconds that all devices had between them.
    pub fn capacity(&self) -> f64 {
        self.devices.iter().map(|device| device.held_seconds).sum()
    }

    pub fn idle_share(&self) -> Option<f64> {
        let idle: Option<f64> = self.devices.iter().map(|device| device.idle_seconds).sum();
        idle.map(|idle| ratio(idle, self.capacity()).min(1.0))
    }
}

fn devices(analysis: &Analysis) -> Result<Vec<Device>> {
    let (profile, selection) = (analysis.profile, analysis.selection);
    let Some(metric) = profile.metric_for(Role::DeviceTime) else { return Ok(Vec::new()) };
    let mut used = BTreeMap::<Key, (u64, Range<u64>)>::new();
    for stream in profile.selected_threads(selection).filter(|&id| !profile.thread(id).is_on_cpu())
    {
        let process = &profile.processes[stream.process];
        let life = process.start_ns..process.end_ns() - process.stopped_ns.min(process.wall_ns);
        for keyed in profile.keyed_costs(stream, metric)? {
            let (ns, held) = used.entry(keyed.key).or_insert((0, life.clone()));
            *ns = ns.saturating_add(keyed.cost.amount);
            *held = held.start.min(life.start)..held.end.max(life.end);
        }
    }
    let blame =
        profile.metric_for(Role::DeviceIdleBlame).filter(|_| selection == Default::default());
    let idle = blame.map(|blame| profile.costs_by_key(blame, selection)).transpose()?;
    let device = |(key, (ns, held)): (Key, (u64, Range<u64>))| {
        let Key::Text(name) = &key else { return None };
        Some(Device {
            name: name.to_string(),
            seconds: seconds(ns),
            held_seconds: seconds(held.end - held.start),
            idle_seconds: idle.as_ref().map(|it| it.get(&key).map_or(0.0, |it| seconds(it.amount))),
        })
    };
    Ok(used.into_iter().filter_map(device).collect())
}

fn work(analysis: &Analysis) -> Result<Vec<Work>> {
    let tree = &analysis.tree;
    let costs = |role| analysis.values_for(role).map(|values| tree.costs(values.iter()));
    let (time, launches, bytes) =
        (costs(Role::DeviceTime)?, costs(Role::DeviceCalls)?, costs(Role::DeviceBytes)?);
    let mut by_name = BTreeMap::<NameId, Work>::new();
    for call in tree.subtree(CallId::ROOT).filter(|&call| launches.own(call).amount > 0) {
        let work = by_name.entry(tree.calls[call].name).or_insert_with(|| Work {
            name: tree.name(call).into(),
            seconds: 0.0,
            launches: 0,
            bytes: 0,
            calls: Vec::new(),
        });
        work.seconds += seconds(time.own(call).amount);
        work.launches = work.launches.saturating_add(launches.own(call).amount);
        work.bytes = work.bytes.saturating_add(bytes.own(call).amount);
        work.calls.push(call);
    }
    let mut all = Vec::from_iter(by_name.into_values());
    all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    Ok(all)
}
