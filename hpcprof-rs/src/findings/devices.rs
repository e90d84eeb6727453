//! Devices that wait for the host, get work in crumbs, mostly copy, or have unequal shares.

use super::evidence::least_stake;
use super::{Evidence, Finding};
use crate::analysis::calls::{CallId, Costs};
use crate::analysis::devices::{Device, Gpus, Work};
use crate::analysis::folding::{Activity, GPU_LAUNCH};
use crate::analysis::phrases::{bytes, count, duration, figure, percent, placed};
use crate::analysis::{Analysis, ratio, seconds};
use crate::model::Role;
use anyhow::Result;

/// Any device idles a little, between launches and while its program starts.
const NOTABLE_IDLENESS: f64 = 0.25;
/// A launch takes the host about this long, so shorter kernels cannot keep a device busy.
const TINY_SECONDS: f64 = 10e-6;
const MANY_LAUNCHES: u64 = 1000;
/// Times the mean, for the busiest device.
const NOTABLE_IMBALANCE: f64 = 1.2;

struct Inquiry<'a> {
    evidence: &'a Evidence<'a>,
    analysis: &'a Analysis<'a>,
    gpus: Gpus,
    time: Costs<'a>,
}

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let analysis = evidence.analysis;
    // One thread has only a part of what a device does.
    let Some(gpus) = Gpus::new(analysis)?.filter(|_| analysis.selection.thread.is_none()) else {
        return Ok(Vec::new());
    };
    // Of the devices' time, however many threads the host has.
    let least = least_stake(gpus.capacity());
    let time = analysis.tree.costs(analysis.values_for(Role::DeviceTime)?.iter());
    let it = Inquiry { evidence, analysis, gpus, time };
    let found = [it.idleness()?, it.tiny_kernels()?, it.copies()?, it.imbalance()];
    Ok(found.into_iter().flatten().filter(|finding| finding.seconds >= least).collect())
}

impl<'a> Inquiry<'a> {
    fn costs(&self, role: Role) -> Result<Costs<'a>> {
        Ok(self.analysis.tree.costs(self.analysis.values_for(role)?.iter()))
    }

    /// The innermost named function of the program that launched this work, and the call that it made.
    fn launch(&self, work: CallId) -> (CallId, CallId) {
        let (analysis, tree) = (self.analysis, &self.analysis.tree);
        let is_own = |&call: &CallId| {
            tree.calls[call].activity == Activity::Compute && analysis.is_named(call)
        };
        let caller = tree.ancestry(work).skip(1).find(is_own).unwrap_or(work);
        (caller, tree.ancestry(work).take_while(|&call| call != caller).last().unwrap_or(work))
    }

    /// That function, and the line of that call.
    fn launcher(&self, work: CallId) -> (CallId, Option<String>) {
        let (analysis, tree) = (self.analysis, &self.analysis.tree);
        let (caller, callee) = self.launch(work);
        let above = analysis.profile.tree[tree.calls[callee].context].parent;
        let line = above.and_then(|context| analysis.line_of_program(context));
        (caller, line.map(|location| analysis.profile.place(location)))
    }

    fn about_launch(
        &self,
        (kind, stake): (&'static str, f64),
        work: CallId,
        sentence: impl FnOnce(String) -> String,
    ) -> Finding {
        let (caller, place) = self.launcher(work);
        let sentence = sentence(placed(self.analysis.tree.name(caller), place.as_deref()));
        Finding { place, ..self.evidence.finding(kind, stake, work, sentence) }
    }

    fn idleness(&self) -> Result<Option<Finding>> {
        let Some(share) = self.gpus.idle_share().filter(|&share| share >= NOTABLE_IDLENESS) else {
            return Ok(None);
        };
        let blame = self.costs(Role::DeviceIdleBlame)?;
        let idle = seconds(blame.total().amount);
        let call = blame.hottest(CallId::ROOT);
        let subject = match self.gpus.devices.len() {
            1 => "The GPU is".into(),
            many => format!("The {many} GPUs are"),
        };
        let sentence = format!(
            "{subject} idle {} of the time ({}); for {} of that, the host is in {}",
            percent(share),
            duration(idle),
            duration(seconds(blame.inclusive(call).amount)),
            self.analysis.describe(call),
        );
        Ok(Some(self.evidence.finding("idle-gpu", idle, call, sentence)))
    }

    fn tiny_kernels(&self) -> Result<Option<Finding>> {
        let (tree, launches) = (&self.analysis.tree, self.costs(Role::DeviceCalls)?);
        let is_tiny = |it: &&Work| it.seconds < TINY_SECONDS * it.launches as f64;
        let tiny = || self.gpus.kernels.iter().filter(is_tiny);
        let number = tiny().fold(0_u64, |sum, it| sum.saturating_add(it.launches));
        let time: f64 = tiny().map(|it| it.seconds).sum();
        let most =
            tiny().flat_map(|it| &it.calls).copied().max_by_key(|&it| launches.own(it).amount);
        let Some(most) = most.filter(|_| number >= MANY_LAUNCHES) else { return Ok(None) };
        // Starting the runtime and allocating are no cost of a launch.
        let runtime = self.evidence.costs_of(&self.analysis.cpu, Activity::GpuRuntime);
        let launching = |&work: &CallId| {
            // CUDA's work lies below the frame of its launch, and OpenCL's beside it.
            let above = Some(self.launch(work).1).filter(|&call| call != work);
            let whole = above.or(tree.calls[work].parent).unwrap_or(work);
            let beside = || tree.children(whole).find(|&it| tree.name(it) == GPU_LAUNCH);
            let all = above.or_else(beside).map_or(0, |call| runtime.inclusive(call).amount);
            seconds(all)
                * ratio(launches.own(work).amount as f64, launches.inclusive(whole).amount as f64)
        };
        let host: f64 = tiny().flat_map(|it| &it.calls).map(launching).sum();
        let stake = time + host;
        Ok(Some(self.about_launch(("tiny-kernels", stake), most, |launcher| {
            format!(
                "Many tiny kernels: {} launches run for {} each, most often {} from {launcher}, \
                 and the host spends {} launching them",
                count(number),
                duration(time / number as f64),
                tree.name(most),
                duration(host),
            )
        })))
    }

    fn copies(&self) -> Result<Option<Finding>> {
        let moved = self.costs(Role::DeviceBytes)?;
        let transfers = || self.gpus.transfers.iter().flat_map(|it| &it.calls).copied();
        let copies = || transfers().filter(|&call| moved.own(call).amount > 0);
        let copying = seconds(copies().map(|call| self.time.own(call).amount).sum());
        let share = ratio(copying, seconds(self.time.total().amount));
        let longest = copies().max_by_key(|&call| self.time.own(call).amount);
        Ok(longest.filter(|_| share > 0.5).map(|call| {
            self.about_launch(("gpu-copies", copying), call, |launcher| {
                format!(
                    "Copies take {} of the GPU's work ({}), most in {launcher}: {} of {}",
                    percent(share),
                    duration(copying),
                    self.analysis.tree.name(call).trim_matches(['[', ']']),
                    bytes(moved.own(call).amount),
                )
            })
        }))
    }

    fn imbalance(&self) -> Option<Finding> {
        let by_work = |a: &&Device, b: &&Device| a.seconds.total_cmp(&b.seconds);
        let most = self.gpus.devices.iter().max_by(by_work)?;
        let least = self.gpus.devices.iter().min_by(by_work)?;
        let (all, number) = (seconds(self.time.total().amount), self.gpus.devices.len() as f64);
        let factor = ratio(most.seconds * number, all);
        let sentence = format!(
            "GPUs have unequal work: {} has {}, {}× the mean, and {} has {}",
            most.name,
            duration(most.seconds),
            figure(factor),
            least.name,
            duration(least.seconds),
        );
        let (seconds, place, context) = (most.seconds * number - all, None, None);
        let finding = Finding { kind: "gpu-imbalance", seconds, sentence, place, context };
        (factor >= NOTABLE_IMBALANCE).then_some(finding)
    }
}
