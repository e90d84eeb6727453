//! The header's line on GPUs.

use crate::analysis::devices::{Gpus, Work};
use crate::analysis::phrases::{bytes, duration, percent, plural};
use crate::analysis::ratio;

const MOST_KERNELS: usize = 3;

pub fn facts(gpus: &Gpus) -> Vec<String> {
    let mut facts = vec![plural(gpus.devices.len() as u64, "device")];
    facts.extend(gpus.idle_share().map(|share| format!("idle {}", percent(share))));
    let time = |work: &[Work]| work.iter().map(|it| it.seconds).sum::<f64>();
    if !gpus.transfers.is_empty() {
        let moved = gpus.transfers.iter().fold(0_u64, |sum, it| sum.saturating_add(it.bytes));
        facts.push(format!("transfers {} ({})", duration(time(&gpus.transfers)), bytes(moved)));
    }
    if !gpus.kernels.is_empty() {
        let all = time(&gpus.kernels);
        let named = |it: &Work| format!("{} {}", it.name, percent(ratio(it.seconds, all)));
        let longest = Vec::from_iter(gpus.kernels.iter().take(MOST_KERNELS).map(named));
        facts.push(format!("kernels {} ({})", duration(all), longest.join(", ")));
    }
    facts
}
