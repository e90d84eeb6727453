//! Where the time went, by activity.

use super::folding::{Activity, Folding};
use super::{ratio, seconds};
use crate::model::Values;
use serde::Serialize;

/// Seconds, summed over threads. The parts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct TimeSplit {
    /// The program's own work in user mode.
    pub compute: f64,
    /// The kernel's work for the program's own code. It is estimated from samples.
    pub kernel: f64,
    pub mpi: f64,
    pub other_communication: f64,
    /// Spinning or asleep.
    pub openmp_idle: f64,
    pub openmp_runtime: f64,
    pub locks: f64,
    pub thread_waits: f64,
    pub gpu_wait: f64,
    pub gpu_runtime: f64,
    pub start_up: f64,
    pub unknown: f64,
}

impl TimeSplit {
    /// With no kernel time told apart, and no sleep counted.
    pub fn of_cpu(cpu: &Values, folding: &Folding) -> Self {
        let mut split = Self::default();
        for (context, cost) in cpu.iter() {
            *match folding.activity(context) {
                Activity::Compute => &mut split.compute,
                Activity::Mpi => &mut split.mpi,
                Activity::Communication => &mut split.other_communication,
                Activity::OpenMpIdle => &mut split.openmp_idle,
                Activity::OpenMpRuntime => &mut split.openmp_runtime,
                Activity::Lock => &mut split.locks,
                Activity::Wait => &mut split.thread_waits,
                Activity::GpuWait => &mut split.gpu_wait,
                Activity::GpuRuntime => &mut split.gpu_runtime,
                Activity::StartUp => &mut split.start_up,
                Activity::Unknown => &mut split.unknown,
            } += seconds(cost.amount);
        }
        split
    }

    /// With no sleep counted.
    pub fn with_kernel(cpu: &Values, kernel: &Values, folding: &Folding) -> Self {
        let (mut split, kernel) = (Self::of_cpu(cpu, folding), Self::of_cpu(kernel, folding));
        let [placed, unplaced] =
            [kernel.compute.min(split.compute), kernel.unknown.min(split.unknown)];
        split.kernel = placed + unplaced;
        split.compute -= placed;
        split.unknown -= unplaced;
        split
    }

    pub fn new(cpu: &Values, kernel: &Values, idle_blame: &Values, folding: &Folding) -> Self {
        let mut split = Self::with_kernel(cpu, kernel, folding);
        // A sleeping thread takes no samples, but whoever keeps it waiting is blamed all the same.
        let [at_locks, idle_blame] = folding.split_openmp_locks(idle_blame);
        let [spun, _] = folding.split_openmp_locks(cpu);
        split.locks += seconds(at_locks.total().amount.saturating_sub(spun.total().amount));
        let blamed = Self::of_cpu(&idle_blame, folding);
        split.openmp_idle = split.openmp_idle.max(blamed.engaged());
        split
    }

    /// Each part under the name that reports use.
    pub fn parts(&self) -> [(&'static str, f64); 12] {
        [
            ("compute", self.compute),
            ("MPI", self.mpi),
            ("communication", self.other_communication),
            ("OpenMP idle", self.openmp_idle),
            ("OpenMP runtime", self.openmp_runtime),
            ("locks", self.locks),
            ("thread waits", self.thread_waits),
            ("GPU wait", self.gpu_wait),
            ("GPU runtime", self.gpu_runtime),
            ("kernel", self.kernel),
            ("start-up", self.start_up),
            ("unknown", self.unknown),
        ]
    }

    pub fn total(&self) -> f64 {
        self.parts().iter().map(|(_, seconds)| seconds).sum()
    }

    /// All but start-up.
    pub fn engaged(&self) -> f64 {
        self.total() - self.start_up
    }

    /// Unknown time is taken to be like the rest, as long as it is the lesser part. A thread that
    /// drives a device is at work, as far as other threads and ranks are concerned.
    pub fn useful(&self) -> f64 {
        let known = self.engaged() - self.unknown;
        let scale = if self.is_mostly_unknown() { 1.0 } else { 1.0 + ratio(self.unknown, known) };
        (self.compute + self.kernel + self.gpu_wait + self.gpu_runtime) * scale
    }

    pub fn is_mostly_unknown(&self) -> bool {
        2.0 * self.unknown > self.engaged()
    }

    pub fn communication(&self) -> f64 {
        self.mpi + self.other_communication
    }
}

impl std::iter::Sum for TimeSplit {
    fn sum<Splits: Iterator<Item = Self>>(splits: Splits) -> Self {
        splits.fold(Self::default(), |a, b| Self {
            compute: a.compute + b.compute,
            kernel: a.kernel + b.kernel,
            mpi: a.mpi + b.mpi,
            other_communication: a.other_communication + b.other_communication,
            openmp_idle: a.openmp_idle + b.openmp_idle,
            openmp_runtime: a.openmp_runtime + b.openmp_runtime,
            locks: a.locks + b.locks,
            thread_waits: a.thread_waits + b.thread_waits,
            gpu_wait: a.gpu_wait + b.gpu_wait,
            gpu_runtime: a.gpu_runtime + b.gpu_runtime,
            start_up: a.start_up + b.start_up,
            unknown: a.unknown + b.unknown,
        })
    }
}
