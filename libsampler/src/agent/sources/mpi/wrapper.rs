//! Chooses the observer of each function, and gives the observers what they have in common.

use super::abi::{Handle, Kind};
use super::arguments::Arguments;
use super::library::Library;
use super::meetings::Attendance;
use super::peers::{Context, Route as PeerRoute};
use super::requests::Request;
use super::row::{Ending, Payload, Receive, Role};
use super::spelling::{Binding, Function};
use super::stopwatch::Start;
use super::{
    METRICS, STATE, State, collectives, completion, messages, payload, persistent, reception,
    testing,
};
use crate::agent::loader::redirect::{Call, Hook, Observer, Scope};
use crate::agent::record::{Thread, store};
use crate::agent::sources::calls::{self, Direction, Metrics, Operation};
use crate::agent::system::process;
use crate::shared::Limit;
use core::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy)]
pub struct Wrapper {
    pub function: Function,
    pub library: &'static Library,
    /// `MPI_PROC_NULL`.
    pub no_process: i32,
    pub route: Route,
    pub ignored_statuses: [usize; 4],
    pub in_place: Option<Handle>,
}

impl PartialEq for Wrapper {
    fn eq(&self, other: &Self) -> bool {
        let fields = |it: &Self| (it.function, it.in_place, it.ignored_statuses, it.route);
        core::ptr::eq(self.library, other.library) && fields(self) == fields(other)
    }
}

impl Operation for Wrapper {
    const METRICS: &'static Metrics = &METRICS;

    fn name(&self) -> impl Iterator<Item = u8> + Clone {
        "MPI_".bytes().chain(self.function.name.bytes())
    }
}

/// The executable reaches a PMPI tool that is linked into it by direct calls, which can be counted
/// only as they leave the tool. Libraries' calls are seen on the way in too, and must count once.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Direct,
    /// From the program's libraries.
    IntoTool,
    /// From a binding, whose caller has been counted, or from MPI itself.
    IntoToolUncounted,
    OutOfTool,
}

impl Wrapper {
    pub fn new(function: Function, library: &'static Library, scope: Scope, route: Route) -> Self {
        Self {
            function,
            library,
            no_process: library.abi.no_process(),
            route,
            ignored_statuses: library.abi.ignored_statuses(function.binding, scope),
            in_place: library.abi.in_place(function.binding, scope),
        }
    }

    /// From which the binding counts the requests of an array.
    pub fn first_index(&self) -> u8 {
        let is_as_in_c = self.function.is_f08 && self.library.f08_counts_from_0.load(Relaxed);
        u8::from(self.function.binding != Binding::C && !is_as_in_c)
    }

    pub fn observer(&self) -> Observer<Self> {
        if self.route == Route::Direct { self.observer_of_role() } else { observe_first_sight }
    }

    fn observer_of_role(&self) -> Observer<Self> {
        match self.function.row.role {
            Role::Plain => observe_plain_call,
            Role::Send { posts: false } => messages::send::<false>,
            Role::Send { posts: true } => messages::send::<true>,
            Role::Receive(Receive { is_matched: false, ending: Ending::Status(_) }) => {
                reception::receive
            }
            Role::Receive(_) => messages::other_receive,
            Role::Exchange(_) => messages::exchange,
            Role::Probe => probe,
            Role::MatchingProbe { polls: false } => messages::matching_probe::<false>,
            Role::MatchingProbe { polls: true } => messages::matching_probe::<true>,
            Role::Completion(it) if it.polls && self.function.binding == Binding::C => {
                testing::observer(it.completes, self.library.abi.has_pointer_handles())
            }
            Role::Completion(_) => completion::observe,
            Role::Collective(_) => collectives::observe,
            Role::Prepares(_) => persistent::prepare,
            Role::Starts { many: false } => persistent::start::<false>,
            Role::Starts { many: true } => persistent::start::<true>,
            Role::Remote { .. } => remote_access,
            Role::Frees(_) => free,
            Role::Initializes | Role::StartsSession | Role::EndsSession | Role::Finalizes => {
                change_phase
            }
        }
    }
}

/// A call of a sampled thread, while MPI is running.
pub struct Visit<'a> {
    pub hook: &'static Hook<Wrapper>,
    pub arguments: Arguments<'a>,
    pub thread: &'static Thread,
    pub state: &'static State,
}

impl<'a> Visit<'a> {
    #[inline(always)]
    pub fn new(hook: &'static Hook<Wrapper>, call: &'a Call) -> Option<Self> {
        let thread = Thread::current().filter(|_| hook.data.library.is_running())?;
        let state = STATE.of(thread)?;
        state.enrol();
        state.settle();
        Some(Self { hook, arguments: Arguments { call, wrapper: &hook.data }, thread, state })
    }

    /// To a rank of the communicator or window in this argument.
    #[inline(always)]
    pub fn route(&self, kind: Kind, position: u8, rank: i32) -> Option<&'static PeerRoute> {
        self.state.route(
            self.hook.data.library,
            (kind, self.arguments.handle(kind, position)?),
            rank,
        )
    }

    #[inline(always)]
    pub fn start(&self) -> Start {
        self.state.stopwatch.start(self.thread)
    }

    /// The same for a call that may be one of many polls, which read no clock.
    #[inline(always)]
    pub fn begin_wait(&self, polls: bool) -> Start {
        if !polls {
            return self.start();
        }
        self.state.stopwatch.poll(self.thread);
        Start(0)
    }

    /// `None` if the call was not timed. `cell` is at its site.
    #[inline(always)]
    pub fn stop(&self, start: Start, cell: u32) -> Option<Attendance<'static>> {
        Attendance::new(
            self.state,
            self.thread,
            self.state.stopwatch.stop(self.thread, start, cell),
        )
    }

    /// The same for a call that ends any polling before it.
    #[inline(always)]
    pub fn complete(&self, start: Start, cell: u32) -> Option<Attendance<'static>> {
        let span = self.state.stopwatch.complete(self.thread, start, cell);
        Attendance::new(self.state, self.thread, span)
    }
}

/// Counts a call, and no more.
pub extern "C" fn observe_plain_call(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let bytes = payload::bytes(Arguments { call: &call, wrapper: &hook.data }).unwrap_or(0);
    match hook.data.route {
        Route::Direct => drop(calls::count_or_estimate(hook, &call, bytes)),
        _ => drop(calls::count(hook, &call, bytes)),
    }
    hook.target
}

extern "C" fn observe_first_sight(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let (wrapper, name) = (&hook.data, hook.data.function.name);
    let is_first = STATE.current().is_none_or(|state| match wrapper.route {
        Route::OutOfTool => state.inside_tool.take() != Some(name),
        route => {
            state.inside_tool.set(Some(name));
            route == Route::IntoTool
        }
    });
    if is_first { wrapper.observer_of_role()(hook, call) } else { hook.target }
}

extern "C" fn probe(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    if let Some(visit) = Visit::new(hook, &call) {
        visit.awaits_probe(hook.data.function.name.starts_with('I'));
        visit.begin_wait(true);
    }
    observe_plain_call(hook, call)
}

extern "C" fn remote_access(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let row = hook.data.function.row;
    let (
        Some(visit),
        Role::Remote { window, fetches },
        Payload::Message { peer, .. } | Payload::Atomic { peer, .. },
    ) = (Visit::new(hook, &call), row.role, row.payload)
    else {
        return observe_plain_call(hook, call);
    };
    let bytes = payload::bytes(visit.arguments).unwrap_or(0);
    let messages = match hook.data.route {
        Route::Direct => calls::count_or_estimate(hook, &call, bytes),
        _ => calls::count(hook, &call, bytes).is_some().into(),
    };
    let route = visit.arguments.integer(peer).and_then(|it| visit.route(Kind::Window, window, it));
    if let Some(traffic) = route.and_then(|route| route.traffic.get()) {
        traffic.add(if fetches { Direction::Fetched } else { Direction::Sent }, messages, bytes);
    }
    hook.target
}

/// Of these, only `MPI_Win_free` waits for others, and is counted.
extern "C" fn free(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let Role::Frees(kind) = hook.data.function.row.role else { return hook.target };
    if matches!(kind, Kind::Window) {
        calls::count(hook, &call, 0);
    }
    let Some(visit) = Visit::new(hook, &call) else { return hook.target };
    let Some(handle) = visit.arguments.handle_in(kind, 0, 0) else { return hook.target };
    if matches!(kind, Kind::Request) {
        Request::find(handle).inspect(|it| it.free(visit.state));
        return hook.target;
    }
    // The handle may come to stand for other ranks: at once in another thread, and in this one after
    // the callbacks of its attributes, which may still communicate.
    Context::forget(kind, handle);
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, 2) };
    Context::forget(kind, handle);
    visit.state.settle();
    visit.state.repeats.forget();
    call.return_with(result)
}

extern "C" fn change_phase(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    const SESSION: u8 = 2;
    let (library, arguments) = (hook.data.library, Arguments { call: &call, wrapper: &hook.data });
    STATE.current().inspect(|state| state.settle());
    let cell = calls::count(hook, &call, 0).map_or(0, |it| it.calls.offset());
    match hook.data.function.row.role {
        Role::Finalizes => {
            calls::settle();
            return collectives::finalize(hook, call, cell);
        }
        Role::EndsSession => {
            calls::settle();
            library.groups.session.store(0, Relaxed);
        }
        Role::StartsSession => {
            library.record_version();
            // SAFETY: no binding has more arguments.
            let result = unsafe { call.make(hook.target, 4) };
            if arguments.succeeded(result, SESSION + 1) {
                library.starts_session();
                let session = match (library.abi.has_pointer_handles(), arguments.by_value()) {
                    (true, true) => arguments.element(SESSION, 0),
                    (true, false) => None,
                    (false, _) => arguments.element::<u32>(SESSION, 0).map(|it| it as usize),
                };
                library.groups.session.store(session.unwrap_or(0), Relaxed);
            }
            return call.return_with(result);
        }
        _ => library.record_version(),
    }
    hook.target
}

/// A forked child keeps its parent's redirections even if it could not be profiled.
#[cold]
pub fn reached(limit: Limit) {
    if process::is_profiled() {
        store::reached(limit);
    }
}
