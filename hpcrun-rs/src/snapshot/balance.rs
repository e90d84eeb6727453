//! Adds the CPU time that no sample stands for, so that weights add up to the kernel's account.

use super::metrics::{CPU, KERNEL};
use super::thread::ThreadState;
use super::weights::Weights;
use crate::events::Plan;
use libsampler::profile::{Marker, Track};
use std::collections::BTreeMap;

/// Samples may fall short of the kernel's CPU time by this many periods, or by this fraction of it,
/// through rounding alone.
const SLACK_PERIODS: u64 = 3;
const SLACK_DIVISOR: u64 = 100;
/// Kernel time without paths is worth a sentence from this fraction of the CPU time on.
const NOTABLE_DIVISOR: u64 = 20;

/// A thread whose values are still being added to.
pub struct Draft {
    /// That of its record.
    pub offset: u32,
    pub thread: Track,
    pub weights: Weights,
}

/// An image's CPU time as the kernel last gave it, and the part from before the agent started.
pub struct Account {
    pub cpu_ns: u64,
    pub start_up_ns: u64,
}

pub struct Balanced {
    pub cpu_ns: u64,
    /// Whether time in the kernel was left without call paths.
    pub lacks_kernel_paths: bool,
}

/// Whether any is missing is judged for the whole process: among short threads, those that got a
/// sample already stand for those that got none.
pub fn balance(
    drafts: &mut [Draft],
    threads: &mut BTreeMap<u32, ThreadState>,
    Account { cpu_ns, start_up_ns }: Account,
    plan: &Plan,
) -> Balanced {
    let sum =
        |pick: fn(&Draft) -> u64| drafts.iter().map(pick).fold(start_up_ns, u64::saturating_add);
    let cpu_ns = cpu_ns.max(sum(|draft| draft.thread.usage.cpu_ns));
    let slack = plan.period_us().saturating_mul(1000 * SLACK_PERIODS).max(cpu_ns / SLACK_DIVISOR);
    let shortfall = cpu_ns.saturating_sub(sum(|draft| draft.weights.total(CPU)));
    let mut missing = if shortfall > slack { shortfall } else { 0 };
    let mut unsampled_kernel_ns = 0;

    // The first thread comes last, and takes what belongs to no thread that we know.
    for (place, draft) in drafts.iter_mut().enumerate().rev() {
        let Some(ThreadState { tree, .. }) = threads.get_mut(&draft.offset) else { continue };
        let own = draft.thread.usage.cpu_ns.saturating_sub(draft.weights.total(CPU));
        let share = if place == 0 { missing } else { own.min(missing) };
        missing -= share;
        draft.weights.add_root(tree, Marker::Unsampled, CPU, share);
        let kernel_ns = draft.thread.usage.kernel_ns;
        let share = share.min(kernel_ns.saturating_sub(draft.weights.total(KERNEL)));
        draft.weights.add_root(tree, Marker::Unsampled, KERNEL, share);
        unsampled_kernel_ns += share;
        if place == 0 {
            draft.weights.add_root(tree, Marker::StartUp, CPU, start_up_ns);
        }
    }
    Balanced {
        cpu_ns,
        lacks_kernel_paths: plan.timer_skips_kernel
            && unsampled_kernel_ns > slack.max(cpu_ns / NOTABLE_DIVISOR),
    }
}
