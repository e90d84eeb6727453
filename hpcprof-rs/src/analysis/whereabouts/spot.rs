//! What one thread's position amounts to: where it is, in which state, and for how long.

use crate::analysis::calls::{CallId, CallTree};
use crate::analysis::folding::{Activity, Folding};
use crate::analysis::idle::{AWAITING_CHILDREN, is_c_call};
use crate::model::*;
use libsampler::profile::{Position, SHORTEST_STAY_NS};
use serde::Serialize;

const SLEEPING: &str = "sleep usleep nanosleep clock_nanosleep pause";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Its stack could not be read lately.
    Unseen,
    /// In the kernel, and not for another rank or thread.
    Blocked,
    /// It is blocked, but wakes now and then.
    Dozing,
    /// It runs, and makes no counted call.
    Computing,
    /// It is not known whether the device gets anywhere.
    WaitingForDevice,
    WaitingForLock,
    WaitingForThreads,
    WaitingForRanks,
    Polling,
    /// It makes counted calls, or moves from place to place.
    Advancing,
}

impl State {
    pub fn waits_for_ranks(self) -> bool {
        matches!(self, Self::WaitingForRanks | Self::Polling)
    }

    pub fn waits(self) -> bool {
        self.waits_for_ranks() || matches!(self, Self::WaitingForLock | Self::WaitingForThreads)
    }
}

/// Threads are at the same place if this is equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub state: State,
    pub call: CallId,
    /// Of the program's call, for a thread that is in a library.
    pub line: Option<Location>,
}

pub struct Spot<'a> {
    pub position: &'a Position,
    pub place: Place,
    pub context: ContextId,
    /// How long it has been there.
    pub ns: u64,
    /// How long it has certainly got nowhere.
    pub rest_ns: u64,
}

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub profile: &'a Profile,
    pub folding: &'a Folding,
    pub tree: &'a CallTree,
}

impl Code<'_> {
    /// The function that a node is in, without what is inlined there.
    fn frame(self, node: u32) -> ContextId {
        let tree = &self.profile.tree;
        let is_called = |&id: &ContextId| {
            tree[id].scope.is_frame() && !matches!(tree[id].scope, Scope::Inlined(_))
        };
        let context = Some(ContextId(node)).filter(|&it| tree.has(it));
        context.and_then(|it| tree.ancestry(it).find(is_called)).unwrap_or(ContextId::ROOT)
    }

    /// The call as the program makes it, without the C library's own.
    pub fn call(self, context: ContextId) -> CallId {
        let is_system = |call: CallId| self.folding.contexts[self.tree.calls[call].context].system;
        let is_entry = |&call: &CallId| !self.tree.calls[call].parent.is_some_and(is_system);
        let call = self.tree.of_context[context];
        self.tree.ancestry(call).find(is_entry).filter(|_| is_system(call)).unwrap_or(call)
    }

    /// For a call into the C library, the line of the program that makes it.
    pub fn location(self, call: CallId) -> Option<Location> {
        let call = &self.tree.calls[call];
        match self.folding.contexts[call.context].system {
            true => self.calling_line(call.context),
            false => call.location,
        }
    }

    /// Whether it is neither a runtime's nor the C library's.
    fn is_own(self, context: ContextId) -> bool {
        let fold = self.folding.contexts[context];
        fold.shown == context && !fold.system && fold.activity == Activity::Compute
    }

    fn calling_line(self, frame: ContextId) -> Option<Location> {
        let own = self.profile.tree.ancestry(frame).skip(1).find(|&id| self.is_own(id))?;
        matches!(self.profile.tree[own].scope, Scope::Line(_))
            .then(|| self.profile.location(own))?
    }

    fn passes(self, context: ContextId, is_wanted: impl Fn(FunctionId) -> bool) -> bool {
        let tree = &self.profile.tree;
        tree.ancestry(context).filter_map(|id| tree[id].scope.function()).any(is_wanted)
    }

    pub fn awaits_child(self, spot: &Spot) -> bool {
        self.passes(spot.context, |it| is_c_call(self.profile, it, AWAITING_CHILDREN))
    }

    pub fn sleeps(self, spot: &Spot) -> bool {
        self.passes(spot.context, |it| is_c_call(self.profile, it, SLEEPING))
    }

    /// If not, it is some library's helper thread.
    pub fn is_in_program(self, spot: &Spot) -> bool {
        let module = |function| self.profile.module_of(function);
        self.passes(spot.context, |it| {
            module(it).is_none_or(|it| it.role == ModuleRole::Executable)
        })
    }

    /// From the outermost.
    pub fn path(self, call: CallId) -> Vec<String> {
        let mut names =
            Vec::from_iter(self.tree.ancestry(call).map(|it| self.tree.name(it).into()));
        names.reverse();
        names
    }

    pub fn spot(self, position: &Position) -> Spot<'_> {
        let Some(last) = position.stays.last() else {
            let place = Place { state: State::Unseen, call: CallId::ROOT, line: None };
            return Spot { position, place, context: ContextId::ROOT, ns: 0, rest_ns: 0 };
        };
        let (context, tree) = (self.frame(last.node), self.tree);
        let others = Vec::from_iter(position.other_callees.iter().map(|&it| self.frame(it)));
        let holds_all =
            |&call: &CallId| others.iter().all(|&it| tree.encloses(call, tree.of_context[it]));
        // Only some samples of a wait have a marker that says so.
        let is_marker = |&call: &CallId| {
            let scope = self.profile.tree[tree.calls[call].context].scope;
            use Marker::{OpenMpIdle, OpenMpLockWait, Spinning};
            matches!(scope, Scope::Marker(OpenMpIdle | OpenMpLockWait | Spinning))
        };
        let mut calls = tree.ancestry(self.call(context)).skip_while(is_marker);
        let call = calls.find(holds_all).unwrap_or(CallId::ROOT);
        let activity = match others.iter().any(|&it| self.folding.activity(it) == Activity::Compute)
        {
            true => Activity::Compute,
            false => self.folding.activity(context),
        };
        let counts = |frame: ContextId| match activity {
            Activity::Compute => tree.encloses(call, tree.of_context[frame]),
            _ => self.folding.activity(frame) != Activity::Compute,
        };
        let stays = position.stays.iter().rev().take_while(|it| counts(self.frame(it.node)));
        let stay_ns = stays.map(|it| it.ns).max().unwrap_or(last.ns);
        let (state, ns) = state(position, activity, stay_ns);
        let is_moving = matches!(state, State::Computing | State::Advancing);
        // A library may spin for a device, and one call may write to files for minutes.
        let spins = activity == Activity::Wait && position.blocked_ns.is_none();
        let may_work = state == State::WaitingForDevice
            || spins && self.owner(context) != Some(ModuleRole::Executable)
            || tree.name(call).starts_with("MPI_File_");
        Spot {
            position,
            place: Place { state, call, line: self.calling_line(context).filter(|_| !is_moving) },
            context,
            ns,
            rest_ns: if is_moving || state == State::Dozing || may_work { 0 } else { ns },
        }
    }

    /// What kind of binary the innermost function of the program or its libraries is in.
    fn owner(self, context: ContextId) -> Option<ModuleRole> {
        let mut own = self.profile.tree.ancestry(context).filter(|&id| self.is_own(id));
        let function = own.find_map(|id| self.profile.tree[id].scope.function())?;
        Some(self.profile.module_of(function)?.role)
    }
}

/// And how long that has lasted. A thread that has run since it blocked may have been given work.
fn state(position: &Position, activity: Activity, stay_ns: u64) -> (State, u64) {
    // A call that is noted began with its count, whenever a sample first met it.
    let quiet_ns =
        position.without_call_ns.min(if position.needs.is_empty() { stay_ns } else { u64::MAX });
    let still_ns = quiet_ns.min(position.blocked_ns.unwrap_or(u64::MAX));
    let is_idle = position.idle_ns >= SHORTEST_STAY_NS;
    if let Some(polling) = &position.polling {
        return (State::Polling, polling.ns);
    }
    match activity {
        _ if quiet_ns < SHORTEST_STAY_NS => (State::Advancing, stay_ns),
        Activity::Mpi | Activity::Communication | Activity::StartUp => {
            (State::WaitingForRanks, quiet_ns)
        }
        Activity::GpuWait => (State::WaitingForDevice, stay_ns),
        _ if still_ns < SHORTEST_STAY_NS && is_idle => (State::Dozing, stay_ns),
        _ if still_ns < SHORTEST_STAY_NS => (State::Computing, stay_ns),
        _ if position.lock_holder.is_some() && activity != Activity::Compute => {
            (State::WaitingForLock, still_ns)
        }
        Activity::Lock => (State::WaitingForLock, still_ns),
        Activity::Compute if position.blocked_ns.is_some() => (State::Blocked, still_ns),
        Activity::Compute if is_idle => (State::Dozing, stay_ns),
        Activity::Wait | Activity::OpenMpIdle | Activity::OpenMpRuntime => {
            (State::WaitingForThreads, still_ns)
        }
        _ => (State::Computing, stay_ns),
    }
}
