//! Puts symbols, debug information and machine code together, one address at a time.

use super::anchor::{Anchor, Construct};
use super::dwarf::{Debug, Frame, Language};
use super::machine::{Code, Nest};
use super::shorten::shorten;
use super::symbols::{Span, Symbols};
use super::{Level, Place, Request, Routine, demangle, shared_code};
use crate::model::FunctionKind;
use gimli::UnitOffset;
use libsampler::functions::STUB_SUFFIX;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// Between tasks that share a thread, these stand where `pause` does between threads.
const TASK_YIELDS: [&str; 2] = ["chpl_task_yield", "qthread_yield_"];

pub struct Resolver<'a> {
    module_name: String,
    symbols: &'a Symbols<'a>,
    code: Option<&'a Code<'a>>,
    debug: Option<Debug<'a>>,
    /// Functions are to be as they would be without the binary. They still get lines and loops.
    by_symbols_alone: bool,
    /// Addresses ascend, so only the latest function is worth remembering.
    latest: Option<Visited>,
}

#[derive(Default)]
struct Visited {
    range: Range<u64>,
    nest: Nest,
    /// By depth of inlining and entry.
    routines: FxHashMap<(usize, Option<UnitOffset>), Arc<Routine>>,
    /// By loop.
    anchors: FxHashMap<usize, Option<Anchor>>,
    /// Only of an outlined function.
    construct: Option<Construct>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        module_name: &str,
        symbols: &'a Symbols<'a>,
        code: Option<&'a Code<'a>>,
        debug: Option<Debug<'a>>,
        by_symbols_alone: bool,
    ) -> Self {
        Self {
            module_name: module_name.into(),
            symbols,
            code,
            debug,
            by_symbols_alone,
            latest: None,
        }
    }

    pub fn warnings(self) -> Option<String> {
        self.debug?.warning()
    }

    pub fn place(&mut self, Request { address, calls_runtime }: Request) -> Place {
        let span = self.symbols.span(address);
        let known = self.latest.take().filter(|visited| visited.range == span.range);
        let mut visited = known.unwrap_or_else(|| Visited {
            range: span.range.clone(),
            nest: self.code.map(|code| code.loops(span.range.clone())).unwrap_or_default(),
            ..Visited::default()
        });
        let mut levels = self.levels(address, &span, &mut visited);
        let yields = |target| {
            self.symbols.span(target).names.iter().any(|name| TASK_YIELDS.contains(&&**name))
        };
        let is_spinning =
            self.code.is_some_and(|code| code.is_spinning(&visited.nest, address, yields));
        levels.extend(is_spinning.then_some(Level::Spinning));
        self.latest = Some(visited);
        Place {
            levels,
            is_split_off: span.names.first().is_some_and(|name| demangle::is_split_off(name)),
            tail_caller: calls_runtime.then(|| self.tail_caller(&span, address)).flatten(),
        }
    }

    fn frames(&self, address: u64) -> Vec<Frame<'a>> {
        let mut frames = self.debug.as_ref().map(|debug| debug.frames(address)).unwrap_or_default();
        if self.by_symbols_alone {
            frames.truncate(1);
        }
        frames
    }

    fn levels(&self, address: u64, span: &Span, visited: &mut Visited) -> Vec<Level> {
        let frames = self.frames(address);
        let loops = visited.nest.around(address);
        let function = visited.routines.entry((0, frames.first().and_then(|frame| frame.entry)));
        let mut outer =
            function.or_insert_with(|| self.function(span, address, frames.first())).clone();
        let mut levels = vec![Level::Function(outer.clone())];
        if frames.is_empty() {
            levels.extend(loops.iter().map(|&id| Level::LoopAtOffset(visited.nest.head(id))));
        }
        self.anchor(&loops, &outer, visited);
        for (depth, frame) in frames.iter().enumerate() {
            if let (1.., Some(symbol)) = (depth, frame.symbol) {
                let routine = visited.routines.entry((depth, frame.entry));
                let routine = routine.or_insert_with(|| self.routine(symbol, address, Some(frame)));
                // Clang wraps an outlined body in a second function, which only calls it.
                if routine.is_outlined() && outer.is_outlined() {
                    levels.pop_if(|level| matches!(level, Level::Line(_)));
                } else {
                    outer = routine.clone();
                    levels.push(Level::Inlined(outer.clone()));
                }
            }
            let entries = || frames[..=depth].iter().map(|frame| frame.entry);
            let anchors = loops.iter().filter_map(|id| visited.anchors[id].as_ref());
            let mut lines: Vec<_> = (anchors.filter(|it| entries().eq(it.entries.iter().copied())))
                .map(|anchor| anchor.line.clone())
                .collect();
            // One loop of the source can become two nested ones.
            lines.dedup();
            levels.extend(lines.into_iter().map(Level::LoopAt));
            levels.extend(frame.line.clone().map(Level::Line));
        }
        levels
    }

    /// The symbol table comes first, since it has the aliases that users know.
    fn function(&self, span: &Span, address: u64, frame: Option<&Frame>) -> Arc<Routine> {
        if let Some(target) = span.stub_target() {
            return Arc::new(self.stub(span, target));
        }
        let frame = frame.filter(|_| !self.by_symbols_alone);
        let own = span.names.first().map(String::as_bytes);
        let Some(symbol) = own.or(frame.and_then(|frame| frame.symbol)) else {
            return Arc::new(Routine::plain(self.offset_name(span), FunctionKind::Unnamed));
        };
        if let Some(mut shared) = shared_code::routine(&self.sharers(span)) {
            shared.definition = self.routine(symbol, address, frame).definition.clone();
            return Arc::new(shared);
        }
        let mut routine = self.routine(symbol, address, frame);
        // GCC gives an outlined function no line, but its first instruction has the directive's.
        if routine.is_outlined() && routine.definition.is_none() && !self.by_symbols_alone {
            let first = self.frames(span.range.start).into_iter().next();
            Arc::make_mut(&mut routine).definition = first.and_then(|frame| frame.line);
        }
        routine
    }

    fn offset_name(&self, span: &Span) -> String {
        format!("{}+{:#x}", self.module_name, span.range.start)
    }

    fn stub(&self, span: &Span, target: &str) -> Routine {
        let (name, kind) = match target {
            "" => (self.offset_name(span), FunctionKind::Unnamed),
            _ => (demangle::routine(target.as_bytes()).name, FunctionKind::Named),
        };
        Routine::plain(name + STUB_SUFFIX, kind)
    }

    /// The symbols of all the functions whose code this is.
    fn sharers(&self, span: &Span) -> Vec<String> {
        let asks_debug = self.symbols.may_lack_sharers && !self.by_symbols_alone;
        let debug = self.debug.as_ref().filter(|_| asks_debug);
        let described = debug.map(|it| it.functions_starting_at(span.range.start));
        shared_code::most_complete(&span.names, described.unwrap_or_default())
    }

    fn routine(&self, symbol: &[u8], address: u64, frame: Option<&Frame>) -> Arc<Routine> {
        let mut routine = demangle::routine(symbol);
        let is_mangled = |name: &[u8]| name.starts_with(b"_Z");
        let needs_path = |frame: &Frame| match frame.language {
            Language::Fortran => true,
            // GCC gives no linkage name to lambdas, nor to whatever else is private to a file.
            Language::Cpp => {
                !frame.symbol.is_some_and(is_mangled) || is_mangled(routine.name.as_bytes())
            }
            Language::Other => false,
        };
        if let (Some(debug), Some(frame)) = (&self.debug, frame)
            && let Some(mut declaration) = debug.declaration(address, frame, needs_path(frame))
        {
            routine.definition = declaration.definition;
            // An outlined function goes by the name of its host.
            declaration.path.pop_if(|_| routine.is_outlined());
            // A lone C++ name says no more than the symbol, which may be a better alias.
            if declaration.path.len() > usize::from(frame.language == Language::Cpp) {
                let name = declaration.path.join("::");
                routine.name = shorten(&name);
                if !is_mangled(symbol) {
                    routine.full_name = name;
                }
            }
            let is_bare = !is_mangled(symbol) && !routine.name.contains("::");
            routine.origin = is_bare.then_some(declaration.origin);
        }
        Arc::new(routine)
    }

    fn anchor(&self, loops: &[usize], function: &Routine, visited: &mut Visited) {
        let Visited { nest, anchors, construct, .. } = visited;
        let directive = function.definition.as_ref().filter(|_| function.is_outlined());
        for &id in loops {
            anchors.entry(id).or_insert_with(|| {
                let debug = self.debug.as_ref()?;
                let anchor = Anchor::of_loop(nest, id, debug)?;
                let Some(directive) = directive else { return Some(anchor) };
                let new = || Construct::new(directive.clone(), nest, debug);
                Some(construct.get_or_insert_with(new).correct(id, anchor))
            });
        }
    }

    /// A runtime sees only a return address. If the call before it goes to another function, then
    /// that function reached the runtime by a jump and left no frame.
    fn tail_caller(&self, caller: &Span, address: u64) -> Option<Arc<Routine>> {
        let code = self.code.filter(|_| !self.by_symbols_alone)?;
        let target = code.call_target(caller.range.clone(), address)?;
        let span = self.symbols.span(target);
        let routine = self.function(&span, target, self.frames(target).first());
        let imported = routine.name.strip_suffix(STUB_SUFFIX);
        let name = imported.unwrap_or(&routine.name).to_ascii_lowercase();
        let prefixes = ["mpi_", "pmpi_", "mpix_", "gomp_", "__kmpc_"];
        let may_be_runtime = imported.is_some() || !self.symbols.landmarks().is_empty();
        let is_runtime = may_be_runtime && prefixes.iter().any(|prefix| name.starts_with(prefix));
        // An unnamed stub may well be the runtime's own.
        let is_unknown_stub = span.stub_target() == Some("");
        let imported = imported.map(|name| Arc::new(Routine::plain(name.into(), routine.kind)));
        (!is_runtime && !is_unknown_stub).then(|| imported.unwrap_or(routine))
    }
}
