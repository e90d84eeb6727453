//! What each context was doing, and which frames fold into the call that the user wrote.

use super::interpreted::{self, IMPORT, INTERPRETER};
use super::patterns::{Patterns, Role, mpi_name};
use crate::model::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

pub const GPU_LAUNCH: &str = "[GPU launch]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Compute,
    Mpi,
    /// In any other communication library.
    Communication,
    #[serde(rename = "openmp_idle")]
    OpenMpIdle,
    /// Starting regions and handing out work.
    #[serde(rename = "openmp_runtime")]
    OpenMpRuntime,
    /// Taking, awaiting or releasing a lock.
    Lock,
    /// Joining a thread, at a condition variable or barrier, or spinning.
    Wait,
    /// In a call of CUDA or OpenCL that waits for a device, and in any other.
    GpuWait,
    GpuRuntime,
    /// Loading the program, and starting or ending a runtime.
    StartUp,
    /// No sample saw it.
    Unknown,
}

impl Activity {
    pub fn communicates(self) -> bool {
        matches!(self, Self::Mpi | Self::Communication)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Fold {
    pub activity: Activity,
    /// The context itself if it is shown, or else the ancestor that takes its cost and children.
    pub shown: ContextId,
    /// Whether it lies in an OpenMP parallel region.
    pub parallel: bool,
    /// Whether it stands for waiting at an OpenMP lock: the waiter's time, or the holder's blame.
    pub openmp_lock: bool,
    /// Whether it is shown as a part of the C library or its kin, where the user has no source.
    pub system: bool,
}

pub struct Folding {
    pub contexts: Table<ContextId, Fold>,
    names: FxHashMap<ContextId, String>,
    /// Where the OpenMP constructs that markers stand for are written.
    directives: FxHashMap<ContextId, Location>,
}

/// What a context hands down to its children.
#[derive(Clone, Copy)]
struct Inherited {
    fold: Fold,
    /// The innermost frame is hidden or stands for a runtime, so its lines and loops are hidden.
    opaque: bool,
    /// The innermost function of the program, and the runtime function that it called.
    caller: Option<FunctionId>,
    entry: Option<FunctionId>,
    /// The loader is above, with none of the program's code in between.
    is_loading: bool,
}

const LOADERS: [&str; 2] = ["ld-linux", "ld-2"];
const OPENMP_RUNTIME: &str = "[OpenMP runtime]";

impl Folding {
    pub fn new(profile: &Profile, patterns: &Patterns) -> Self {
        let mut folder = Folder::new(profile, patterns);
        let mut trails = Table::<ContextId, Inherited>::default();
        for (id, context) in profile.tree.entries() {
            let fold = Fold {
                activity: Activity::Compute,
                shown: id,
                parallel: false,
                openmp_lock: false,
                system: false,
            };
            trails.push(match context.parent {
                None => {
                    Inherited { fold, opaque: false, caller: None, entry: None, is_loading: false }
                }
                Some(parent) => folder.step(trails[parent], id),
            });
        }
        let Folder { names, directives, .. } = folder;
        Self { contexts: trails.iter().map(|trail| trail.fold).collect(), names, directives }
    }

    /// The same activities, with every frame shown under its own name.
    pub fn unfolded(&self) -> Self {
        let contexts =
            self.contexts.entries().map(|(shown, &fold)| Fold { shown, system: false, ..fold });
        Self {
            contexts: contexts.collect(),
            names: Default::default(),
            directives: Default::default(),
        }
    }

    /// The name that the user wrote, where the frame's own may differ: `MPI_Send` for `PMPI_Send`.
    pub fn renamed(&self, context: ContextId) -> Option<&str> {
        self.names.get(&context).map(String::as_str)
    }

    pub fn directive(&self, context: ContextId) -> Option<Location> {
        self.directives.get(&context).copied()
    }

    pub fn label(&self, profile: &Profile, context: ContextId) -> String {
        self.renamed(context).map_or_else(|| profile.label(context), String::from)
    }

    /// The values that stand for waiting at OpenMP locks, and the rest.
    pub fn split_openmp_locks(&self, values: &Values) -> [Values; 2] {
        let parts: (Vec<_>, Vec<_>) = values.iter().partition(|it| self.contexts[it.0].openmp_lock);
        [parts.0.into(), parts.1.into()]
    }

    pub fn activity(&self, context: ContextId) -> Activity {
        self.contexts[context].activity
    }
}

struct Folder<'a> {
    profile: &'a Profile,
    patterns: &'a Patterns,
    roles: Table<FunctionId, Role>,
    /// Whether the program's own code or a marker lies under a context.
    leads_on: Table<ContextId, bool>,
    /// Whether anything but the C library and its kin does.
    leaves_system: Table<ContextId, bool>,
    /// Whether Python code is above a context, and whether any is below.
    interpreted: Table<ContextId, [bool; 2]>,
    site_names: FxHashMap<ContextId, &'a str>,
    names: FxHashMap<ContextId, String>,
    directives: FxHashMap<ContextId, Location>,
}

/// For each context, whether a marker or a wanted function lies under it.
fn leads_to(tree: &Tree, is_wanted: impl Fn(FunctionId) -> bool) -> Table<ContextId, bool> {
    let mut leads = Table::from(vec![false; tree.len()]);
    for (id, context) in tree.entries().rev() {
        let wanted = context.scope.function().is_some_and(&is_wanted);
        let found = wanted
            || matches!(context.scope, Scope::Marker(it) if it != Marker::Spinning)
            || leads[id];
        if let Some(parent) = context.parent {
            leads[parent] |= found;
        }
    }
    leads
}

impl<'a> Folder<'a> {
    fn new(profile: &'a Profile, patterns: &'a Patterns) -> Self {
        let mut roles = patterns.roles(profile);
        for id in profile.functions.ids().filter(|&id| profile.is_agent(id)) {
            if roles[id] == Role::Program {
                roles[id] = Role::System;
            }
        }
        // A stripped executable's entry point has no name, and is known by what it calls.
        for context in profile.tree.iter() {
            if context
                .scope
                .function()
                .is_some_and(|it| profile.functions[it].name == "__libc_start_main")
                && let Some(entry) = context
                    .parent
                    .and_then(|it| profile.tree[profile.tree.frame(it)].scope.function())
            {
                roles[entry] = Role::System;
            }
        }
        let interpreted = interpreted::around(profile);
        if interpreted[ContextId::ROOT] == [false; 2] {
            let interpreters = roles.iter_mut().filter(|role| **role == Role::Interpreter);
            interpreters.for_each(|role| *role = Role::Program);
        }
        let leads_on = leads_to(&profile.tree, |it| roles[it] == Role::Program);
        let leaves_system = leads_to(&profile.tree, |it| roles[it] != Role::System);
        let sampled = |site: &'a CallSite| {
            site.sampled.iter().chain(&site.paths).map(|&id| (id, &*site.function))
        };
        let site_names = profile.call_sites.iter().flat_map(sampled).collect();
        let (names, directives) = Default::default();
        Self {
            profile,
            patterns,
            roles,
            leads_on,
            leaves_system,
            interpreted,
            site_names,
            names,
            directives,
        }
    }

    fn step(&mut self, above: Inherited, id: ContextId) -> Inherited {
        let shown =
            |activity| Inherited { fold: Fold { activity, shown: id, ..above.fold }, ..above };
        match self.profile.tree[id].scope {
            Scope::Function(function) | Scope::Inlined(function) => self.call(above, id, function),
            Scope::Loop(_) | Scope::Line(_) if above.opaque => above,
            Scope::Marker(marker @ (Marker::OpenMpRegion | Marker::OpenMpTask)) => {
                self.name_construct(id, marker, above.caller);
                let fold = Fold {
                    activity: Activity::Compute,
                    shown: id,
                    parallel: true,
                    openmp_lock: false,
                    system: false,
                };
                Inherited { fold, opaque: true, entry: None, ..above }
            }
            Scope::Marker(Marker::OpenMpIdle) => shown(Activity::OpenMpIdle),
            Scope::Marker(Marker::OpenMpLockWait) => {
                let trail = shown(Activity::Lock);
                Inherited { fold: Fold { openmp_lock: true, ..trail.fold }, ..trail }
            }
            Scope::Marker(Marker::StartUp) => shown(Activity::StartUp),
            Scope::Marker(Marker::Unsampled) => shown(Activity::Unknown),
            Scope::Marker(Marker::Spinning) if above.fold.activity != Activity::Compute => above,
            Scope::Marker(Marker::Spinning) => shown(Activity::Wait),
            Scope::Marker(_) if interpreted::is_gil_wait(self.profile, id) => shown(Activity::Lock),
            Scope::Marker(_) if above.entry.is_some() => above,
            _ => shown(above.fold.activity),
        }
    }

    fn call(&mut self, above: Inherited, id: ContextId, function: FunctionId) -> Inherited {
        let is_loader = |it: &Module| LOADERS.iter().any(|name| it.name().starts_with(name));
        let is_loading =
            above.is_loading || self.profile.module_of(function).is_some_and(is_loader);
        let above = Inherited { is_loading, ..above };
        let hidden =
            |activity| Inherited { fold: Fold { activity, ..above.fold }, opaque: true, ..above };
        if self.profile.functions[function].kind == FunctionKind::Kernel {
            let fold = Fold { activity: Activity::Compute, shown: id, system: false, ..above.fold };
            return Inherited { fold, ..above };
        }
        if above.entry.is_some_and(|entry| !self.calls_back(above, entry, function)) {
            // A runtime may start another, as the first coarray starts MPI.
            let starts = self.site_names.get(&id).map(|name| self.patterns.role_in_runtime(name));
            let starts = starts.unwrap_or(self.roles[function]) == Role::StartUp;
            return hidden(if starts { Activity::StartUp } else { above.fold.activity });
        }
        let role = self.name_call(id, function);
        let outlined = matches!(
            self.profile.functions[function].kind,
            FunctionKind::ParallelRegion | FunctionKind::Task
        );
        let parallel = above.fold.parallel || outlined;
        let shown = |activity| Fold { activity, shown: id, parallel, system: false, ..above.fold };
        let entered = |activity| Inherited {
            fold: shown(activity),
            entry: Some(function),
            ..hidden(activity)
        };
        let in_openmp = above.fold.activity == Activity::OpenMpRuntime;
        let starts_thread = above.caller.is_none() && self.leaves_system[id];
        // The tree is then the same whether or not the C library has debug information.
        let is_inlined = matches!(self.profile.tree[id].scope, Scope::Inlined(_));
        let is_in = |name: &str| self.names.get(&above.fold.shown).is_some_and(|it| it == name);
        match role {
            Role::Program if interpreted::imports(self.profile, function) => match is_in(IMPORT) {
                true => hidden(above.fold.activity),
                false => {
                    self.names.insert(id, IMPORT.into());
                    let fold = Fold { system: true, ..shown(Activity::Compute) };
                    Inherited { fold, opaque: true, entry: None, ..above }
                }
            },
            Role::Program => Inherited {
                fold: match self.names.get(&above.fold.shown)
                    == Some(&self.profile.functions[function].name)
                {
                    true => Fold { shown: above.fold.shown, ..shown(Activity::Compute) },
                    false => shown(Activity::Compute),
                },
                opaque: false,
                caller: Some(function),
                entry: None,
                is_loading: false,
            },
            Role::Mpi | Role::Communication if above.is_loading => entered(Activity::StartUp),
            Role::Interpreter if self.interpreted[id] != [false; 2] || is_in(INTERPRETER) => {
                hidden(above.fold.activity)
            }
            // It is starting or ending, or a thread of it is.
            Role::Interpreter => {
                self.names.insert(id, INTERPRETER.into());
                Inherited { fold: shown(above.fold.activity), opaque: true, ..above }
            }
            Role::Mpi => entered(Activity::Mpi),
            Role::Communication => entered(Activity::Communication),
            Role::StartUp => entered(Activity::StartUp),
            Role::GpuWait => entered(Activity::GpuWait),
            Role::GpuRuntime => entered(Activity::GpuRuntime),
            Role::OpenMp if self.leads_on[id] => hidden(Activity::OpenMpRuntime),
            _ if in_openmp && self.leads_on[id] => hidden(Activity::OpenMpRuntime),
            _ if in_openmp || role == Role::OpenMp => {
                if !self.profile.functions[function].name.starts_with("omp_") {
                    self.names.insert(id, OPENMP_RUNTIME.into());
                }
                entered(Activity::OpenMpRuntime)
            }
            Role::Lock => entered(Activity::Lock),
            Role::Wait => entered(Activity::Wait),
            _ if starts_thread || is_inlined || self.profile.is_agent(function) => {
                hidden(above.fold.activity)
            }
            _ => Inherited {
                fold: Fold { system: true, ..shown(above.fold.activity) },
                opaque: false,
                ..above
            },
        }
    }

    /// The marker of a region or task stands for its outlined function, which leaves no frame if it
    /// ends by jumping to its callee.
    fn name_construct(&mut self, id: ContextId, marker: Marker, opener: Option<FunctionId>) {
        let (kind, noun) = match marker {
            Marker::OpenMpTask => (FunctionKind::Task, "task"),
            _ => (FunctionKind::ParallelRegion, "parallel region"),
        };
        let (tree, functions) = (&self.profile.tree, &self.profile.functions);
        let inside = tree.iter().take(tree[id].end.index()).skip(id.index() + 1);
        let own = inside.take_while(|it| it.scope != Scope::Marker(marker));
        let mut called = own.filter_map(|context| Some(&functions[context.scope.function()?]));
        let outlined = called.find(|it| it.kind == kind);
        self.directives.extend(outlined.and_then(|it| it.definition).map(|line| (id, line)));
        let name = match (outlined, opener) {
            (Some(outlined), _) => outlined.name.clone(),
            (None, Some(opener)) => format!("{noun} in {}", functions[opener].name),
            (None, None) => noun.into(),
        };
        self.names.insert(id, name);
    }

    /// Gives an MPI call its standard name, and returns the frame's role under that name. A library
    /// may have jumped from its entry point into internals, and then only the call site knows.
    fn name_call(&mut self, id: ContextId, function: FunctionId) -> Role {
        let role = self.roles[function];
        if matches!(role, Role::GpuWait | Role::GpuRuntime) && self.profile.is_agent(function) {
            let name = if role == Role::GpuWait { "[GPU wait]" } else { GPU_LAUNCH };
            self.names.insert(id, name.into());
        }
        let own = mpi_name(&self.profile.functions[function].name);
        let by_site = self.site_names.get(&id).map(|&name| name.to_owned());
        // A function of the program that ends by jumping to MPI shares its call site with MPI.
        let name = match role {
            Role::Mpi | Role::StartUp => own.or(by_site),
            Role::Communication => by_site,
            Role::System if self.profile.is_agent(function) => own.or(by_site),
            _ => None,
        };
        let Some(name) = name else { return role };
        let role = self.patterns.role_in_runtime(&name);
        self.names.insert(id, name);
        role
    }

    /// Whether a function under a runtime's entry is the program's again, as a callback is. Where
    /// the runtime is linked into the program, only the source file can tell.
    fn calls_back(&self, above: Inherited, entry: FunctionId, function: FunctionId) -> bool {
        if interpreted::is_interpreted(self.profile, function) {
            return true;
        }
        let Some(caller) = above.caller else { return false };
        let [caller, entry, callee] =
            [caller, entry, function].map(|id| &self.profile.functions[id]);
        let file = |function: &Function| function.definition.map(|location| location.file);
        let same_module = callee.module == caller.module && entry.module != caller.module;
        let same_file =
            file(callee).is_some() && file(callee) == file(caller) && file(entry) != file(caller);
        self.roles[function] == Role::Program && (same_module || same_file)
    }
}
