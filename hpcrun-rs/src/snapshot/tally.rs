//! What the samples taken of one thread from outside add up to.

use super::tree::Tree;
use super::weights::Weights;
use libsampler::frame::{Frame, Marker, Partial};
use libsampler::profile::Sampling;
use libsampler::shared::Label;

const MOST_CONTEXTS: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Tally {
    pub weights: Weights,
    sampling: Sampling,
}

/// Where a path leads in a tree, so that a thread that has not moved needs no second look.
#[derive(Clone, Copy)]
pub struct Context {
    pub node: u32,
    partial: Option<Partial>,
    is_dropped: bool,
}

impl Context {
    /// `path` goes from the root to the leaf.
    pub fn of(path: &[Frame], tree: &mut Tree) -> Self {
        Self::labelled(&Vec::from_iter(path.iter().copied().map(Label::Frame)), tree)
    }

    pub fn labelled(path: &[Label], tree: &mut Tree) -> Self {
        let is_dropped = tree.len() >= MOST_CONTEXTS;
        let path = if is_dropped { &[Label::Frame(Frame::Marker(Marker::TreeFull))] } else { path };
        let node = path.iter().fold(None, |parent, &it| Some(tree.labelled_child(parent, it)));
        let partial =
            if let [Label::Frame(Frame::Partial(it)), ..] = *path { Some(it) } else { None };
        Self { node: node.expect("a walk ends in a frame or a reason"), partial, is_dropped }
    }
}

impl Tally {
    /// Counts one sample, which stands for `amount` of each of `metrics`.
    pub fn sample(&mut self, context: Context, metrics: &[u16], amount: u64) {
        metrics.iter().for_each(|&metric| self.weights.add(metric, context.node, amount, 1));
        self.sampling.samples += 1;
        self.sampling.dropped += u64::from(context.is_dropped);
        context.partial.inspect(|reason| count_partial(&mut self.sampling, reason.describe(), 1));
    }

    pub fn lose(&mut self, samples: u64) {
        self.sampling.samples += samples;
        self.sampling.dropped += samples;
    }

    pub fn add_counts_to(&self, sampling: &mut Sampling) {
        sampling.samples = sampling.samples.saturating_add(self.sampling.samples);
        sampling.dropped = sampling.dropped.saturating_add(self.sampling.dropped);
        self.sampling
            .partial
            .iter()
            .for_each(|(reason, count)| count_partial(sampling, reason, *count));
    }
}

fn count_partial(sampling: &mut Sampling, reason: &str, count: u64) {
    match sampling.partial.iter_mut().find(|(known, _)| known == reason) {
        Some((_, sum)) => *sum = sum.saturating_add(count),
        None => sampling.partial.push((reason.into(), count)),
    }
}
