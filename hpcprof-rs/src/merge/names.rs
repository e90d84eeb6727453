//! Symbolizes each distinct address once, and numbers the functions, modules and files.

use super::survey::{Address, Step, Survey};
use super::{outlined, region_calls};
use crate::model::*;
use crate::printable::printable;
use crate::progress::Progress;
use crate::symbolize::{self, Level, Missing, Place, Request, Routine, Search, SourceLine};
use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeMap;
use std::sync::Arc;

/// In an order that does not depend on the order of reading.
pub type Places = IndexMap<Address, Place, FxBuildHasher>;

pub struct Names {
    pub code: FxHashMap<Address, Code>,
}

/// A [`Place`], in the model's terms.
pub struct Code {
    pub scopes: Vec<Scope>,
    pub is_split_off: bool,
    pub tail_caller: Option<FunctionId>,
}

impl Names {
    pub fn new(survey: &Survey, search: &Search, profile: &mut Profile) -> Self {
        let (mut places, landmarks) = symbolize_all(survey, search, &mut profile.warnings);
        region_calls::correct(survey, &mut places);
        outlined::name(survey, &mut places);
        let mut tables = Tables { profile, known: Known::default() };
        let mut code = FxHashMap::default();
        for (address, place) in places {
            let module = Some(tables.module(survey, address.module));
            let scopes = place.levels.iter().map(|level| tables.scope(level, module)).collect();
            let tail_caller = place.tail_caller.map(|routine| tables.function(&routine, module));
            code.insert(address, Code { scopes, is_split_off: place.is_split_off, tail_caller });
        }
        for (module, name) in landmarks {
            let module = Some(tables.module(survey, module));
            let is_it = |it: &Function| it.module == module && it.name == name;
            if !tables.profile.functions.iter().any(is_it) {
                tables.function(&Routine::plain(name, FunctionKind::Named), module);
            }
        }
        Self { code }
    }
}

/// Also returns each module's landmarks. They become functions with no context, so that analysis
/// can tell which runtimes a module holds, even in a database.
fn symbolize_all(
    survey: &Survey,
    search: &Search,
    warnings: &mut Vec<String>,
) -> (Places, Vec<(u32, String)>) {
    let mut wanted = BTreeMap::<u32, BTreeMap<u64, bool>>::new();
    for &(parent, step) in &survey.paths {
        if let Step::Code(Address { module, offset }) = step {
            let calls_runtime = wanted.entry(module).or_default().entry(offset).or_default();
            *calls_runtime |= survey.steps(parent).next() == Some(Step::AnyCaller);
        } else if let (Step::Marker(Marker::OpenMpRegion), Some(Step::Code(opener))) =
            (step, survey.steps(parent).next())
        {
            wanted.entry(opener.module).or_default().insert(opener.offset, true);
        }
    }
    let mut wanted = Vec::from_iter(wanted);
    wanted.sort_by_cached_key(|(module, _)| survey.modules[*module as usize].order());
    let progress = Progress::new("Naming code in libraries", wanted.len());
    let each = wanted.par_iter().with_max_len(1).map(|(module, offsets)| {
        let request = |(&address, &calls_runtime)| Request { address, calls_runtime };
        let requests: Vec<_> = offsets.iter().map(request).collect();
        let found = symbolize::symbolize(&survey.modules[*module as usize], &requests, search);
        progress.step();
        found
    });
    let (mut places, mut landmarks, mut missing) = (Places::default(), Vec::new(), Vec::new());
    for (&(module, ref offsets), found) in wanted.iter().zip(each.collect::<Vec<_>>()) {
        places.extend(offsets.keys().map(|&offset| Address { module, offset }).zip(found.places));
        landmarks.extend(found.landmarks.iter().map(|name| (module, printable(name))));
        missing.extend(found.missing);
        warnings.extend(found.warnings);
    }
    warnings.extend(Missing::warnings(missing));
    (places, landmarks)
}

struct Tables<'a> {
    profile: &'a mut Profile,
    known: Known,
}

#[derive(Default)]
struct Known {
    surveyed: FxHashMap<u32, ModuleId>,
    modules: FxHashMap<(String, Option<String>), ModuleId>,
    files: FxHashMap<Arc<str>, FileId>,
    functions: FxHashMap<(Option<ModuleId>, String, Option<Location>), FunctionId>,
}

impl Tables<'_> {
    fn module(&mut self, survey: &Survey, index: u32) -> ModuleId {
        *self.known.surveyed.entry(index).or_insert_with(|| {
            let module = survey.modules[index as usize].describe();
            let entry = self.known.modules.entry((module.path.clone(), module.build_id.clone()));
            *entry.or_insert_with(|| self.profile.modules.push(module))
        })
    }

    fn scope(&mut self, level: &Level, module: Option<ModuleId>) -> Scope {
        match level {
            Level::Function(routine) => Scope::Function(self.function(routine, module)),
            Level::Inlined(routine) => Scope::Inlined(self.function(routine, module)),
            Level::LoopAt(line) => Scope::Loop(Loop::At(self.location(line))),
            Level::LoopAtOffset(offset) => Scope::Loop(Loop::Offset(*offset)),
            Level::Spinning => Scope::Marker(Marker::Spinning),
            Level::Line(line) => Scope::Line(self.location(line)),
        }
    }

    fn location(&mut self, SourceLine { file, line }: &SourceLine) -> Location {
        let new = || SourceFile { path: file.to_string(), edited_since_run: false };
        let entry = self.known.files.entry(file.clone());
        Location { file: *entry.or_insert_with(|| self.profile.files.push(new())), line: *line }
    }

    fn function(&mut self, routine: &Routine, module: Option<ModuleId>) -> FunctionId {
        let Routine { name, full_name, kind, .. } = routine;
        let definition = routine.definition.as_ref().map(|line| self.location(line));
        // Inlined copies of a static C++ function have no parameters in their name. Its line tells
        // it from its overloads, though not from other instances of a template.
        let line_suffices = definition.is_some() && !name.contains('<');
        let key = (module, if line_suffices { name } else { full_name }.clone(), definition);
        let id = *self.known.functions.entry(key).or_insert_with(|| {
            let (name, full_name) = (name.clone(), full_name.clone());
            self.profile.functions.push(Function {
                name,
                full_name,
                kind: *kind,
                module,
                definition,
            })
        });
        let known = &mut self.profile.functions[id].full_name;
        if full_name.len() > known.len() {
            known.clone_from(full_name);
        }
        id
    }
}
