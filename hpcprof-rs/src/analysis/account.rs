//! The one account of elapsed time. Its sum is that of the tree of `wall`.

use super::folding::Activity;
use super::time_split::TimeSplit;
use super::{Analysis, ratio, seconds};
use crate::model::{ContextId, Role, Values};
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;

/// Seconds, summed over threads. The parts do not overlap.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Account {
    pub computing: f64,
    pub kernel: f64,
    /// In a communication library. Where waiting cannot be told from transfer, all is in the first.
    pub communication: f64,
    pub transfer: f64,
    pub waiting_for_ranks: f64,
    /// Spinning or asleep, at locks too.
    pub waiting_for_threads: f64,
    pub openmp_runtime: f64,
    /// Spinning or asleep, in a call that waits for a device, and in any other of CUDA or OpenCL.
    pub waiting_for_gpu: f64,
    pub gpu_runtime: f64,
    /// In the kernel or asleep, in calls on files.
    pub files: f64,
    /// Asleep for any other reason.
    pub blocked: f64,
    pub waiting_for_cpu: f64,
    pub start_up: f64,
    pub unknown: f64,
}

impl Account {
    /// `None` if the run did not measure blocked time.
    pub fn new(analysis: &Analysis) -> Result<Option<Self>> {
        if analysis.profile.metric_for(Role::BlockedTime).is_none() {
            return Ok(None);
        }
        let split = |values: &Values| TimeSplit::of_cpu(values, &analysis.folding);
        let [wall, asleep, queued] = [Role::ElapsedTime, Role::BlockedTime, Role::CpuWait]
            .map(|role| analysis.values_for(role));
        let (wall, asleep, queued) = (split(&wall?), split(&asleep?), split(&queued?));
        let cpu = analysis.cpu_time()?;
        // The loader's time is no part of `wall`, and a stretch of the run has its own estimates.
        let awake = (wall.total() - asleep.total() - queued.total()).max(0.0);
        let start_up = (wall.start_up - asleep.start_up - queued.start_up).clamp(0.0, awake);
        let scale = ratio(awake - start_up, cpu.engaged());
        let both = |part: fn(&TimeSplit) -> f64| scale * part(&cpu) + part(&asleep);

        let waits = split(&analysis.values_for(Role::RankWait)?);
        let is_told_apart = analysis.teams.iter().all(|team| team.waiting.is_some());
        let in_mpi = if is_told_apart { both(|it| it.mpi) } else { 0.0 };
        let waiting_for_ranks = in_mpi * ratio(waits.engaged(), wall.mpi).min(1.0);
        // In `MPI_Finalize`.
        let waiting_at_end = waits.start_up.min(start_up + asleep.start_up);
        let mut account = Self {
            computing: scale * cpu.compute,
            kernel: scale * cpu.kernel,
            communication: both(TimeSplit::communication) - in_mpi,
            transfer: in_mpi - waiting_for_ranks,
            waiting_for_ranks: waiting_for_ranks + waiting_at_end,
            waiting_for_threads: both(|it| it.openmp_idle + it.locks + it.thread_waits)
                + asleep.openmp_runtime,
            openmp_runtime: scale * cpu.openmp_runtime,
            waiting_for_gpu: both(|it| it.gpu_wait),
            gpu_runtime: both(|it| it.gpu_runtime),
            blocked: asleep.compute + asleep.unknown,
            waiting_for_cpu: queued.total(),
            start_up: start_up + asleep.start_up - waiting_at_end,
            ..Self::default()
        };
        account.tell_files_apart(analysis)?;
        account.unknown = (wall.total() - account.total()).max(0.0);
        Ok(Some(account))
    }

    /// Samples do not know a file from a pipe, so each line gives up as much as its calls on files took.
    fn tell_files_apart(&mut self, analysis: &Analysis) -> Result<()> {
        let in_files = analysis.values_for(Role::FileTime)?;
        let computes = |context| analysis.folding.activity(context) == Activity::Compute;
        let line = |context| analysis.caller_in_program(context).filter(|_| computes(context));
        let mut lines = BTreeMap::<ContextId, [f64; 3]>::new();
        let (kernel, blocked) =
            (analysis.values_for(Role::KernelTime)?, analysis.values_for(Role::BlockedTime)?);
        for (nth, values) in [&in_files, &kernel, &blocked].into_iter().enumerate() {
            for (line, cost) in
                values.iter().filter_map(|(context, cost)| Some((line(context)?, cost)))
            {
                lines.entry(line).or_default()[nth] += seconds(cost.amount);
            }
        }
        let mut take = |part: &mut f64, seconds: f64| {
            self.files += seconds.min(*part);
            *part -= seconds.min(*part);
        };
        for [files, kernel, blocked] in lines.into_values() {
            let share = ratio(files, kernel + blocked).min(1.0);
            take(&mut self.kernel, share * kernel);
            take(&mut self.blocked, share * blocked);
        }
        let has_transfer = self.transfer > 0.0;
        let under_mpi = TimeSplit::of_cpu(&in_files, &analysis.folding).mpi;
        take(if has_transfer { &mut self.transfer } else { &mut self.communication }, under_mpi);
        Ok(())
    }

    /// Each part under the name that reports use.
    pub fn parts(&self) -> Vec<(&'static str, f64)> {
        vec![
            ("computing", self.computing),
            ("kernel", self.kernel),
            ("communication", self.communication),
            ("transfer", self.transfer),
            ("waiting for ranks", self.waiting_for_ranks),
            ("waiting for threads", self.waiting_for_threads),
            ("OpenMP runtime", self.openmp_runtime),
            ("waiting for a GPU", self.waiting_for_gpu),
            ("GPU runtime", self.gpu_runtime),
            ("files", self.files),
            ("blocked", self.blocked),
            ("waiting for a CPU", self.waiting_for_cpu),
            ("start-up", self.start_up),
            ("unknown", self.unknown),
        ]
    }

    pub fn total(&self) -> f64 {
        self.parts().iter().map(|(_, seconds)| seconds).sum()
    }
}

impl Analysis<'_> {
    /// The split of the tree of `cpu`.
    pub fn cpu_time(&self) -> Result<TimeSplit> {
        Ok(TimeSplit::with_kernel(&self.cpu, &self.values_for(Role::KernelTime)?, &self.folding))
    }
}
