//! Both sides' time in every aligned call, for the differential flame graph.

use super::alignment::NodeId;
use super::paths::{Part, PathId, Step};
use super::timings::Timings;
use crate::analysis::folding::Activity;
use crate::model::Table;

#[derive(Debug)]
pub struct Call {
    pub parent: Option<usize>,
    pub name: String,
    /// `cg.c:88`
    pub place: Option<String>,
    pub activity: Activity,
    /// A run's seconds without callees.
    pub base_seconds: f64,
    pub new_seconds: f64,
}

/// The calls in preorder, and for each path the call that has its time.
pub fn calls(timings: &Timings) -> (Vec<Call>, Table<PathId, usize>) {
    let paths = &timings.runs.paths;
    let (mut calls, mut found) = (Vec::new(), Table::from(vec![None; paths.all.len()]));
    let mut pending = vec![(NodeId::ROOT, None)];
    while let Some((id, parent)) = pending.pop() {
        let node = &timings.nodes[id];
        let path = &paths.all[node.members[0]];
        let Step::Call(name, _) = &path.step else { continue };
        // Blame is the idle time of other calls over again.
        let own = node.children.iter().copied().filter(|&it| timings.part(it) != Some(Part::Blame));
        let (base_seconds, new_seconds) = timings.sum(own).means();
        let index = Some(calls.len());
        node.members.iter().for_each(|&member| found[member] = index);
        pending.extend(node.children.iter().map(|&child| (child, index)));
        let name = if parent.is_some() { name } else { "[program]" }.into();
        let (place, activity) = (path.place.clone(), path.activity);
        calls.push(Call { parent, name, place, activity, base_seconds, new_seconds });
    }
    let nearest = |path| paths.ancestry(path).find_map(|above| found[above]).unwrap_or(0);
    (calls, paths.all.ids().map(nearest).collect())
}
