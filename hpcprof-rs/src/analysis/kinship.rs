//! Whether two threads share one job, as a pool does, or each has its own.

use super::folding::{Activity, Folding};
use super::ratio;
use crate::model::{FunctionId, ModuleRole, Profile, Scope, Values};
use rustc_hash::FxHashMap;

/// The code in which a thread computes.
#[derive(Default)]
pub struct Job {
    /// Nanoseconds, by the innermost function that was not inlined, outside the C library and its kin.
    functions: FxHashMap<FunctionId, u64>,
    /// Whether the executable's code or a script's is on any of its paths.
    pub runs_own_code: bool,
}

impl Job {
    pub fn new(profile: &Profile, folding: &Folding, cpu: &Values) -> Self {
        let mut job = Self::default();
        let is_own = |it| profile.module_of(it).is_none_or(|it| it.role == ModuleRole::Executable);
        for (context, cost) in cpu.iter() {
            let path = profile.tree.ancestry(context);
            let shown =
                path.filter(|&id| folding.contexts[id].shown == id && !folding.contexts[id].system);
            let mut functions = shown.filter_map(|id| match profile.tree[id].scope {
                Scope::Function(function) => Some(function),
                _ => None,
            });
            let Some(innermost) = functions.next() else { continue };
            job.runs_own_code = job.runs_own_code || is_own(innermost) || functions.any(is_own);
            if folding.activity(context) == Activity::Compute {
                *job.functions.entry(innermost).or_default() += cost.amount;
            }
        }
        job
    }

    /// Whether it does most of its computing in functions that the other runs too.
    pub fn is_like(&self, other: &Self) -> bool {
        let shared = self.functions.iter().filter(|it| other.functions.contains_key(it.0));
        let [shared, all]: [u64; 2] = [shared.map(|it| it.1).sum(), self.functions.values().sum()];
        ratio(shared as f64, all as f64) >= 0.5
    }
}
