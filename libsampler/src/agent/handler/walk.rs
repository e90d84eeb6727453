//! Walks the stack from the sampled instruction to the outermost frame.
//!
//! Every frame is found by applying its rule to the real stack. The previous path only saves the
//! lookups, so a return address that merely lingers in memory never passes for a caller.

use super::add;
use super::openmp::RegionId;
use super::path::{MOST_FRAMES, Path, Quick, Step};
use super::rule_cache::{self, Interval, Key};
use super::rules::{self, GENERATED_FRAME, NEW_LIBRARY_FRAME, REGION_FRAME, Source};
use super::stack::{Stack, StackReader};
use crate::arch::machine::linked_call::LINK_SLOTS;
use crate::arch::{self, FP};
use crate::frame::{Frame, Marker, Partial};
use crate::shared::SamplingCounters;
use crate::unwind::{Memory, Place, Registers, Rule, Shape};

/// How far below the top of the main thread's stack the loader calls constructors from.
const ENTRY_SLACK: u64 = 16;

/// A frame as far as quick rules need it.
#[derive(Clone, Copy)]
struct Position {
    key: Key,
    sp: u64,
    fp: u64,
}

struct Walk<'a> {
    path: &'a mut Path,
    counters: &'a SamplingCounters,
    stack: Stack,
    memory: &'a StackReader,
    at: Position,
    /// The frames of the previous path from here on have been passed.
    cursor: usize,
    /// Every register of one of the fresh frames, and which. Others are worked out from it when a
    /// rule needs them.
    known: (Registers, usize),
    /// A key whose table is not to be believed.
    distrusted: Option<Key>,
}

/// Leaves the frames in `path`. An error says why they do not reach the outermost one.
#[inline(always)]
pub fn walk(
    path: &mut Path,
    top: &Registers,
    stack: Stack,
    counters: &SamplingCounters,
) -> Result<(), Partial> {
    let memory = &StackReader::new(stack, top.sp());
    let ending = Walk::new(path, top, stack, memory, counters).run();
    match ending {
        Err(
            Partial::UnsupportedRule
            | Partial::UnreadableStack
            | Partial::BadReturnAddress
            | Partial::NoProgress,
        ) => walk_again(path, top, stack, memory, counters).or(ending),
        Err(Partial::NoRule | Partial::UnknownRegister) => {
            match arch::after_context_switch(memory, top) {
                Some(resumed) => walk_resumed(path, &resumed, stack, memory, counters),
                None => ending,
            }
        }
        _ => ending,
    }
}

#[cold]
#[inline(never)]
fn walk_resumed(
    path: &mut Path,
    resumed: &Registers,
    stack: Stack,
    memory: &StackReader,
    counters: &SamplingCounters,
) -> Result<(), Partial> {
    Walk::new(path, resumed, stack, memory, counters).run()
}

/// Assembly often pushes without telling its table, so the last frame gets a second chance with a
/// rule from its instructions. The result only counts if it is whole.
#[cold]
#[inline(never)]
fn walk_again(
    path: &mut Path,
    top: &Registers,
    stack: Stack,
    memory: &StackReader,
    counters: &SamplingCounters,
) -> Result<(), Partial> {
    let len = path.fresh_len;
    let distrusted = path.fresh.get(len.wrapping_sub(1)).map(|step| step.key);
    let ending =
        Walk { distrusted, cursor: 0, ..Walk::new(path, top, stack, memory, counters) }.run();
    if ending.is_err() {
        path.fresh_len = path.fresh_len.min(len);
    }
    ending
}

impl<'a> Walk<'a> {
    #[inline(always)]
    fn new(
        path: &'a mut Path,
        top: &Registers,
        stack: Stack,
        memory: &'a StackReader,
        counters: &'a SamplingCounters,
    ) -> Self {
        (path.kept, path.fresh_len) = (0, 0);
        Self {
            cursor: path.previous_len,
            path,
            counters,
            stack,
            memory,
            at: Position { key: Key::running(top.pc), sp: top.sp(), fp: top.values[FP as usize] },
            known: (*top, 0),
            distrusted: None,
        }
    }

    #[inline(always)]
    fn run(&mut self) -> Result<(), Partial> {
        let mut interval = self.path.leaf;
        if !interval.covers(self.at.key) || self.distrusted.is_some() {
            interval = self.interval(self.at.key)?;
            self.path.leaf =
                if self.is_lasting(self.at.key, &interval) { interval } else { Interval::EMPTY };
        }
        // Each turn adds a frame, and there is room for only so many.
        loop {
            if self.step(&interval)? || self.follow_previous()? {
                return Ok(());
            }
            // Some fiber libraries end a stack with 0. In the sampled frame, that is more likely a
            // switch of stacks that is half done.
            if self.at.key == Key::returning_to(0) && self.is_on_fiber() && self.path.fresh_len > 1
            {
                return Ok(());
            }
            interval = self.interval(self.at.key)?;
        }
    }

    #[inline(always)]
    fn interval(&self, key: Key) -> Result<Interval, Partial> {
        if self.distrusted == Some(key) {
            return rules::build(key, Source::Instructions);
        }
        rule_cache::find(key).map(Ok).unwrap_or_else(|| {
            add(&self.counters.rules_built, 1);
            rules::build(key, Source::Tables)
        })
    }

    #[inline(always)]
    fn is_lasting(&self, key: Key, interval: &Interval) -> bool {
        !matches!(interval.frame(key), GENERATED_FRAME | NEW_LIBRARY_FRAME | REGION_FRAME)
            && self.distrusted != Some(key)
    }

    fn is_on_fiber(&self) -> bool {
        !self.stack.contains(self.at.sp)
    }

    #[inline(always)]
    fn push(&mut self, step: Step) -> Result<(), Partial> {
        *self.path.fresh.get_mut(self.path.fresh_len).ok_or(Partial::TooDeep)? = step;
        self.path.fresh_len += 1;
        Ok(())
    }

    /// Records the current frame and moves to its caller. True if it has none.
    #[inline(always)]
    fn step(&mut self, interval: &Interval) -> Result<bool, Partial> {
        let (Position { key, sp, .. }, rule) = (self.at, interval.rule);
        if rule.shape == Shape::Planted {
            return if self.is_on_fiber() { Ok(true) } else { Err(Partial::BadReturnAddress) };
        }
        let quick = if self.is_lasting(key, interval) { Quick::of(&rule) } else { Quick::NONE };
        self.push(Step { key, frame: interval.frame(key), quick, sp: sp as u32, node: 0 })?;
        match caller(quick, self.at, self.memory) {
            Some(caller) => self.at = caller,
            None if quick == Quick::OUTERMOST => return Ok(true),
            None => return self.step_with_all_registers(&rule, interval.frame(key)),
        }
        Ok(false)
    }

    #[cold]
    #[inline(never)]
    fn step_with_all_registers(&mut self, rule: &Rule, frame: u64) -> Result<bool, Partial> {
        let sp = self.at.sp;
        match rule.shape {
            // The loader's entry point has no table.
            Shape::Missing if self.stack.top.wrapping_sub(sp) <= ENTRY_SLACK => return Ok(true),
            Shape::Missing if frame == GENERATED_FRAME => return Err(Partial::NoModule),
            Shape::Outermost => return Ok(true),
            _ if frame == REGION_FRAME && self.move_to_creator()? => return Ok(false),
            _ => {}
        }
        let (mut registers, first) = self.known;
        for step in self.path.fresh.iter().take(self.path.fresh_len - 1).skip(first) {
            let skipped = self.interval(step.key)?.rule;
            registers = skipped.apply(&registers, |address| self.memory.word(address))?;
        }
        let mut caller = rule.apply(&registers, |address| self.memory.word(address))?;
        let is_landing_pad = rule.shape == Shape::Throwing && {
            let callers_rule = self.interval(Key::returning_to(caller.pc))?.rule;
            let read = |address| self.memory.word(address);
            arch::skip_to_landing(&registers, &mut caller, &callers_rule, read)
        };

        let is_signal = rule.shape == Shape::Signal;
        let changes_stack = is_signal
            || rule.stack_pointer != Place::Same
            || self.is_on_fiber() && self.stack.contains(caller.sp());
        // A frame takes no room if its return address is still in a register.
        let takes_no_room = caller.sp() == sp
            && !self.at.key.is_call()
            && matches!(rule.return_address, Place::InRegister(_));
        if !changes_stack && caller.sp() <= sp && !takes_no_room {
            return Err(Partial::NoProgress);
        }
        let key = if is_signal || is_landing_pad { Key::running } else { Key::returning_to };
        self.arrive(key(caller.pc), caller);
        Ok(false)
    }

    /// Goes on from the call that opened the region, in whichever thread that was. This leaves out
    /// the frames by which the runtime came to run the region's function, or a task.
    fn move_to_creator(&mut self) -> Result<bool, Partial> {
        let link = LINK_SLOTS.map(|slot| self.memory.word(self.at.fp.wrapping_add_signed(slot)));
        let [Some(region), Some(task_site)] = link else { return Ok(false) };
        let origin = RegionId(region).origin();
        if task_site != 0 {
            self.path.fresh_len -= 1;
            let region = self.path.fresh[self.path.fresh_len % MOST_FRAMES];
            self.push(Step { frame: Frame::Marker(Marker::OpenMpTask).pack(), ..region })?;
            if origin.is_some() {
                let site = Key::returning_to(arch::plain_address(task_site));
                self.push(Step { frame: self.interval(site)?.frame(site), ..region })?;
                self.push(region)?;
            }
        }
        let Some((origin, stack)) = origin else { return Ok(false) };
        let caller = origin.registers();
        self.stack = stack;
        self.arrive(Key::returning_to(caller.pc), caller);
        // Stack pointers from two stacks cannot be compared to find the place in the previous path.
        let mut ahead = self.path.previous.iter().take(self.cursor);
        self.cursor = ahead.rposition(|step| step.frame == REGION_FRAME).unwrap_or(self.cursor);
        Ok(true)
    }

    fn arrive(&mut self, key: Key, caller: Registers) {
        self.at = Position { key, sp: caller.sp(), fp: caller.get(FP).unwrap_or(0) };
        self.known = (caller, self.path.fresh_len);
    }

    /// Moves up for as long as the frames are those of the previous path. True at its outermost.
    #[inline(always)]
    fn follow_previous(&mut self) -> Result<bool, Partial> {
        let Some(mut ahead) = self.path.previous.get(..self.cursor) else { return Ok(false) };
        while let [outer @ .., step] = ahead
            && (step.sp.wrapping_sub(self.at.sp as u32) as i32) < 0
        {
            ahead = outer;
        }
        let (start, mut at) = (ahead.len(), self.at);
        while let [outer @ .., step] = ahead
            && step.key == at.key
        {
            if let Some(caller) = caller(step.quick, at, self.memory) {
                (ahead, at) = (outer, caller);
            } else if outer.is_empty()
                && step.quick == Quick::OUTERMOST
                && start + self.path.fresh_len <= MOST_FRAMES
            {
                self.path.kept = start;
                return Ok(true);
            } else {
                break;
            }
        }
        (self.cursor, self.at) = (ahead.len(), at);
        (self.cursor..start)
            .rev()
            .try_for_each(|index| self.push(self.path.previous[index % MOST_FRAMES]))?;
        Ok(false)
    }
}

/// `None` if the rule is not a quick one, or leads nowhere.
#[inline(always)]
fn caller(quick: Quick, at: Position, memory: &StackReader) -> Option<Position> {
    let cfa = quick.cfa(at.sp, at.fp).filter(|&cfa| cfa > at.sp)?;
    let saved = |slot: i16| memory.word(cfa.wrapping_add_signed(slot.into()));
    let fp = if quick.fp_slot == 0 { at.fp } else { saved(quick.fp_slot)? };
    Some(Position {
        key: Key::returning_to(arch::plain_address(saved(quick.return_slot)?)),
        sp: cfa,
        fp,
    })
}
