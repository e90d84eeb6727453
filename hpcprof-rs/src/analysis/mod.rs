//! Turns a profile into the plain data that the text, JSON and HTML reports start from.

pub mod account;
pub mod annotated;
pub mod calls;
pub mod communication;
pub mod communication_paths;
pub mod cost;
pub mod culprits;
pub mod devices;
pub mod efficiency;
pub mod elapsed;
pub mod files;
pub mod folding;
pub mod heap;
pub mod idle;
pub mod interpreted;
pub mod keys;
pub mod kinship;
pub mod libraries;
pub mod matrix;
pub mod patterns;
pub mod phases;
pub mod phrases;
pub mod rates;
pub mod resources;
pub mod rhythm;
pub mod run;
pub mod running;
pub mod spread;
pub mod teams;
pub mod time_split;
pub mod timeline;
pub mod trust;
mod uncounted;
pub mod views;
pub mod whereabouts;

use crate::model::{
    ContextId, FunctionKind, Location, MetricId, Profile, Role, Scope, Selection, Unit, Values,
};
use anyhow::Result;
use calls::{CallId, CallTree, Loops};
use folding::Folding;
use patterns::Patterns;
use teams::Team;

/// What every analysis starts from.
pub struct Analysis<'a> {
    pub profile: &'a Profile,
    pub selection: Selection,
    pub folding: Folding,
    /// Folded, and without loops.
    pub tree: CallTree,
    is_unfolded: bool,
    /// One for each selected rank, or a single one outside a parallel job.
    pub teams: Vec<Team>,
    pub cpu: Values,
}

impl<'a> Analysis<'a> {
    pub fn new(profile: &'a Profile, patterns: &Patterns, selection: Selection) -> Result<Self> {
        let folding = Folding::new(profile, patterns);
        let tree = CallTree::new(profile, &folding, Loops::Hidden);
        let teams = teams::gather(profile, &folding, selection)?;
        let mut analysis = Self {
            profile,
            selection,
            folding,
            tree,
            is_unfolded: false,
            teams,
            cpu: Values::default(),
        };
        analysis.cpu = analysis.values(MetricId::CPU)?;
        Ok(analysis)
    }

    /// The same, with the frames inside runtimes in its tree.
    pub fn unfolded(self) -> Self {
        let tree = CallTree::new(self.profile, &self.folding.unfolded(), Loops::Hidden);
        Self { tree, is_unfolded: true, ..self }
    }

    pub fn is_unfolded(&self) -> bool {
        self.is_unfolded
    }

    /// A metric's values over the whole selection.
    pub fn values(&self, metric: MetricId) -> Result<Values> {
        Ok(self.profile.totals(metric, self.selection)?.values())
    }

    /// Empty if the run did not measure it.
    pub fn values_for(&self, role: Role) -> Result<Values> {
        self.profile.metric_for(role).map_or_else(|| Ok(Values::default()), |id| self.values(id))
    }

    /// Whether a call is into the C library or its kin, or within them.
    pub fn is_system(&self, call: CallId) -> bool {
        !self.is_unfolded && self.folding.contexts[self.tree.calls[call].context].system
    }

    /// For a call into a runtime or the C library, the line of the program that makes it.
    pub fn place(&self, call: CallId) -> Option<String> {
        let location = match self.is_system(call) {
            true => self.line_of_program(self.tree.calls[call].context),
            false => self.tree.calls[call].location,
        };
        location.map(|location| self.profile.place(location))
    }

    /// The innermost of the program's own contexts around one.
    pub fn context_of_program(&self, context: ContextId) -> Option<ContextId> {
        self.profile.tree.ancestry(context).find(|&id| {
            let fold = self.folding.contexts[id];
            fold.shown == id && !fold.system
        })
    }

    /// The same for a context that may be a marker's, such as that of a write.
    pub fn caller_in_program(&self, context: ContextId) -> Option<ContextId> {
        let tree = &self.profile.tree;
        let is_code = |&id: &ContextId| !matches!(tree[id].scope, Scope::Marker(_));
        self.context_of_program(tree.ancestry(context).find(is_code)?)
    }

    /// Where [`Self::context_of_program`] is in its source.
    pub fn line_of_program(&self, context: ContextId) -> Option<Location> {
        let own = self.context_of_program(context)?;
        matches!(self.profile.tree[own].scope, Scope::Line(_))
            .then(|| self.profile.location(own))?
    }

    /// The seconds for which a team's working threads slept, exactly but at no known place.
    pub fn blocked(&self, team: &Team) -> f64 {
        let blocked = team.accompanied().map(|id| self.profile.thread(id)).map(|thread| {
            let life = thread.end_ns.saturating_sub(thread.start_ns);
            seconds(life.saturating_sub(thread.usage.cpu_ns)) - resources::descheduled(thread)
        });
        blocked.sum::<f64>().max(0.0)
    }

    /// A call as a sentence names it: `cg > MPI_Allreduce (cg.c:88)`.
    pub fn describe(&self, call: CallId) -> String {
        phrases::placed(&self.with_caller(call), self.place(call).as_deref())
    }

    pub fn with_caller(&self, call: CallId) -> String {
        let inner =
            |&call: &CallId| self.tree.calls[call].parent.is_some_and(|it| self.is_system(it));
        let call =
            self.tree.ancestry(call).find(|it| !self.is_system(*it) || !inner(it)).unwrap_or(call);
        let (name, callers) = (self.tree.name(call), || self.tree.ancestry(call).skip(1));
        match (callers().next(), callers().find(|&it| self.is_named(it))) {
            (Some(caller), Some(named)) if caller != named && !self.is_named(caller) => {
                format!("{} > … > {name}", self.tree.name(named))
            }
            (Some(caller), _) => format!("{} > {name}", self.tree.name(caller)),
            (None, _) => name.into(),
        }
    }

    /// False for code that is known only by its address.
    pub fn is_named(&self, call: CallId) -> bool {
        let function = self.tree.names[self.tree.calls[call].name].function;
        function.is_none_or(|it| self.profile.functions[it].kind != FunctionKind::Unnamed)
    }
}

pub fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// An amount as reports give it: times in seconds, and everything else as it is.
pub fn reported(amount: u64, unit: Unit) -> f64 {
    if unit == Unit::Nanoseconds { seconds(amount) } else { amount as f64 }
}

/// A quotient that is 0 where there is nothing to divide by.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
