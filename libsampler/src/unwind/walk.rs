//! Walks a stack from one instruction to the outermost frame, for the handler and the collector.
//!
//! Every frame is found by applying its rule to the real stack. The previous path only saves the
//! lookups, so a return address that merely lingers in memory never passes for a caller.

use super::build::Source;
use super::derive::derive_far;
use super::path::{Path, Step, Steps};
use super::{CompactRule, Interval, Key, Memory, Place, Registers, Rule, Shape};
use crate::frame::{Frame, Partial};
use crate::unwind::arch::{self, FP};

/// How far below the top of the main thread's stack the loader calls constructors from.
const ENTRY_SLACK: u64 = 16;

/// Where a walk gets its rules, and what its owner knows beyond them.
pub trait Rules {
    /// An error says that the key is no frame at all.
    fn find(&self, key: Key, source: Source) -> Result<Interval, Partial>;

    /// Whether the frame's rule may be kept for the next walk. A frame with a detour's may not.
    #[inline(always)]
    fn is_lasting(&self, frame: u64) -> bool {
        !Frame::is_generated(frame)
    }

    /// What to do at a frame that is more than it seems. `fp` is its frame pointer.
    fn detour(&self, _frame: u64, _fp: u64) -> Option<Detour> {
        None
    }

    /// The number and value of a register that a frame's rule needs and `registers` lacks.
    fn recover(&self, _key: Key, _rule: &Rule, _registers: &Registers) -> Option<(u8, u64)> {
        None
    }
}

pub enum Detour {
    /// The frame is recorded as this one.
    Rename(u64),
    /// The path goes on from a call on any stack. `inner` goes below the frame, innermost first.
    Link { inner: Option<[u64; 2]>, caller: Registers, stack: Stack },
}

/// The addresses that a thread's stack may occupy. A frame anywhere else is on a fiber.
#[derive(Clone, Copy, Default)]
pub struct Stack {
    pub bottom: u64,
    pub top: u64,
}

impl Stack {
    /// For a thread whose bounds are not known. No frame is then taken for a fiber's first.
    pub const ANYWHERE: Self = Self { bottom: 0, top: u64::MAX };

    #[inline(always)]
    pub fn contains(self, sp: u64) -> bool {
        sp > self.bottom && sp <= self.top
    }

    pub fn is_known(self) -> bool {
        self.top != Self::ANYWHERE.top
    }

    /// Whether the loader's entry point, which has no table, could have this stack pointer.
    fn starts_at(self, sp: u64) -> bool {
        self.is_known() && self.top.wrapping_sub(sp) <= ENTRY_SLACK
    }
}

/// One thread, for the time of one sample. Its walks leave the frames in `path`, and an error says
/// why they do not reach the outermost one.
pub struct Walker<'a, R, M> {
    pub rules: &'a R,
    pub memory: &'a M,
    pub stack: Stack,
}

impl<R, M> Clone for Walker<'_, R, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, M> Copy for Walker<'_, R, M> {}

impl<R: Rules, M: Memory> Walker<'_, R, M> {
    /// From the instruction at which the thread was stopped.
    #[inline(always)]
    pub fn walk(self, path: &mut Path<impl Steps>, top: &Registers) -> Result<(), Partial> {
        let ending = Walk::new(self, path, Key::running(top.pc), top).run();
        match ending {
            Err(
                Partial::UnsupportedRule
                | Partial::UnreadableStack
                | Partial::BadReturnAddress
                | Partial::NoProgress,
            ) => self.walk_again(path, top).or(ending),
            Err(Partial::NoRule | Partial::UnknownRegister) => {
                match arch::after_context_switch(self.memory, top) {
                    Some(resumed) => self.walk_once(path, Key::running(resumed.pc), &resumed),
                    None => ending,
                }
            }
            _ => ending,
        }
    }

    /// From any frame, with no second chance.
    #[cold]
    #[inline(never)]
    pub fn walk_once(
        self,
        path: &mut Path<impl Steps>,
        key: Key,
        registers: &Registers,
    ) -> Result<(), Partial> {
        Walk::new(self, path, key, registers).run()
    }

    /// Assembly often pushes without telling its table, so the last frame gets a second chance with
    /// a rule from its instructions. The result only counts if it is whole.
    #[cold]
    #[inline(never)]
    fn walk_again(self, path: &mut Path<impl Steps>, top: &Registers) -> Result<(), Partial> {
        let (len, distrusted) = (path.fresh_len, path.fresh().last().map(|step| step.key));
        let walk = Walk::new(self, path, Key::running(top.pc), top);
        let ending = Walk { distrusted, cursor: 0, ..walk }.run();
        if ending.is_err() {
            path.fresh_len = path.fresh_len.min(len);
        }
        ending
    }
}

/// A frame as far as compact rules need it.
#[derive(Clone, Copy)]
struct Position {
    key: Key,
    sp: u64,
    /// 0 if it is not known, which no compact rule can use.
    fp: u64,
}

impl Position {
    #[inline(always)]
    fn of(key: Key, registers: &Registers) -> Self {
        Self { key, sp: registers.sp(), fp: registers.get(FP).unwrap_or(0) }
    }

    /// `None` if the rule is not a compact one, or leads nowhere.
    #[inline(always)]
    fn caller(self, rule: CompactRule, memory: &impl Memory) -> Option<Self> {
        let cfa = rule.cfa(self.sp, self.fp).filter(|&cfa| cfa > self.sp)?;
        let saved = |slot: i16| memory.word(cfa.wrapping_add_signed(slot.into()));
        let fp = if rule.fp_slot == 0 { self.fp } else { saved(rule.fp_slot)? };
        let key = Key::returning_to(arch::plain_address(saved(rule.return_slot)?));
        Some(Self { key, sp: cfa, fp })
    }
}

struct Walk<'a, R, M, S> {
    rules: &'a R,
    memory: &'a M,
    stack: Stack,
    path: &'a mut Path<S>,
    at: Position,
    /// The frames of the previous path from here on have been passed.
    cursor: usize,
    top: &'a Registers,
    /// Every register of a later one of the fresh frames, and which. Others are worked out from the
    /// nearest when a rule needs them.
    known: Option<(Registers, usize)>,
    /// A key whose table is not to be believed.
    distrusted: Option<Key>,
}

impl<'a, R: Rules, M: Memory, S: Steps> Walk<'a, R, M, S> {
    #[inline(always)]
    fn new(walker: Walker<'a, R, M>, path: &'a mut Path<S>, key: Key, top: &'a Registers) -> Self {
        let Walker { rules, memory, stack } = walker;
        (path.kept, path.fresh_len) = (0, 0);
        let (at, cursor) = (Position::of(key, top), path.previous_len);
        Self { rules, memory, stack, path, at, cursor, top, known: None, distrusted: None }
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
            // switch of stacks that is half done, unless the frame is a function's that saves registers.
            if self.at.key == Key::returning_to(0)
                && self.is_on_fiber()
                && (self.path.fresh_len > 1 || interval.rule.saves_registers())
            {
                return Ok(());
            }
            interval = self.interval(self.at.key)?;
        }
    }

    #[inline(always)]
    fn interval(&self, key: Key) -> Result<Interval, Partial> {
        let is_distrusted = self.distrusted == Some(key);
        self.rules.find(key, if is_distrusted { Source::Instructions } else { Source::Tables })
    }

    #[inline(always)]
    fn is_lasting(&self, key: Key, interval: &Interval) -> bool {
        self.rules.is_lasting(interval.frame(key)) && self.distrusted != Some(key)
    }

    fn is_on_fiber(&self) -> bool {
        self.stack.is_known() && !self.stack.contains(self.at.sp)
    }

    /// Records the current frame and moves to its caller. True if it has none.
    #[inline(always)]
    fn step(&mut self, interval: &Interval) -> Result<bool, Partial> {
        let (Position { key, sp, .. }, rule) = (self.at, interval.rule);
        if rule.shape == Shape::WithoutCall {
            return if self.is_on_fiber() { Ok(true) } else { Err(Partial::BadReturnAddress) };
        }
        let is_lasting = self.is_lasting(key, interval);
        let compact = if is_lasting { CompactRule::of(&rule) } else { CompactRule::NONE };
        let frame = interval.frame(key);
        self.path.push(Step { key, frame, rule: compact, sp: sp as u32, node: 0 })?;
        match self.at.caller(compact, self.memory) {
            Some(caller) => self.at = caller,
            None if compact == CompactRule::OUTERMOST => return Ok(true),
            None => return self.step_with_all_registers(&rule, frame),
        }
        Ok(false)
    }

    #[cold]
    #[inline(never)]
    fn step_with_all_registers(&mut self, rule: &Rule, frame: u64) -> Result<bool, Partial> {
        let Position { key, sp, fp } = self.at;
        match rule.shape {
            Shape::Missing if self.stack.starts_at(sp) => return Ok(true),
            Shape::Outermost => return Ok(true),
            _ => {}
        }
        let mut rule = rule;
        let far_rule;
        if Frame::is_generated(frame)
            && (rule.shape == Shape::Missing || self.distrusted == Some(key))
        {
            if let Some(caller) = arch::caller_by_prologue(self.memory, key.address(), sp, fp) {
                self.arrive(Key::returning_to(caller.pc), caller);
                return Ok(false);
            }
            let pc = key.address() + u64::from(key.is_call());
            far_rule = derive_far(self.memory, pc, key.is_call()).ok_or(Partial::NoModule)?;
            rule = &far_rule;
        }
        if let Some(detour) = self.rules.detour(frame, fp)
            && self.take(detour)?
        {
            return Ok(false);
        }
        let read = |address| self.memory.word(address);
        let (mut registers, first) = self.known.unwrap_or((*self.top, 0));
        for step in self.path.fresh().iter().take(self.path.fresh_len - 1).skip(first) {
            registers = self.interval(step.key)?.rule.apply(&registers, read)?;
        }
        let mut caller = rule.apply(&registers, read).or_else(|reason| {
            let is_lacking = reason == Partial::UnknownRegister;
            let recovered = is_lacking.then(|| self.rules.recover(key, rule, &registers));
            let (register, value) = recovered.flatten().ok_or(reason)?;
            registers.set(register, value);
            rule.apply(&registers, read)
        })?;
        let is_landing_pad = rule.shape == Shape::Throwing && {
            let callers_rule = self.interval(Key::returning_to(caller.pc))?.rule;
            arch::skip_to_landing(&registers, &mut caller, &callers_rule, read)
        };

        let is_signal = rule.shape == Shape::Signal;
        let changes_stack = is_signal
            || rule.stack_pointer != Place::Same
            || self.is_on_fiber() && self.stack.contains(caller.sp());
        // A frame takes no room if its return address is still in a register.
        let takes_no_room = caller.sp() == sp
            && !key.is_call()
            && matches!(rule.return_address, Place::InRegister(_));
        if !changes_stack && caller.sp() <= sp && !takes_no_room {
            return Err(Partial::NoProgress);
        }
        let key = if is_signal || is_landing_pad { Key::running } else { Key::returning_to };
        self.arrive(key(caller.pc), caller);
        Ok(false)
    }

    /// Records the last frame as the detour says. True if that has led to its caller.
    fn take(&mut self, detour: Detour) -> Result<bool, Partial> {
        let Some(last) = self.path.pop() else { return Ok(false) };
        let (inner, caller, stack) = match detour {
            Detour::Rename(frame) => return self.path.push(Step { frame, ..last }).map(|()| false),
            Detour::Link { inner, caller, stack } => (inner, caller, stack),
        };
        let mut frames = inner.into_iter().flatten().chain([last.frame]);
        frames.try_for_each(|frame| self.path.push(Step { frame, ..last }))?;
        self.stack = stack;
        self.arrive(Key::returning_to(caller.pc), caller);
        // Stack pointers from two stacks cannot be compared to find the place in the previous path.
        let mut ahead = self.path.previous().iter().take(self.cursor);
        self.cursor = ahead.rposition(|step| step.frame == last.frame).unwrap_or(self.cursor);
        Ok(true)
    }

    fn arrive(&mut self, key: Key, caller: Registers) {
        (self.at, self.known) = (Position::of(key, &caller), Some((caller, self.path.fresh_len)));
    }

    /// Moves up for as long as the frames are those of the previous path. True at its outermost.
    #[inline(always)]
    fn follow_previous(&mut self) -> Result<bool, Partial> {
        let Some(mut ahead) = self.path.previous.as_ref().get(..self.cursor) else {
            return Ok(false);
        };
        while let [outer @ .., step] = ahead
            && (step.sp.wrapping_sub(self.at.sp as u32) as i32) < 0
        {
            ahead = outer;
        }
        let (start, mut at) = (ahead.len(), self.at);
        // The same call at another depth would bring its old stack pointer along.
        while let [outer @ .., step] = ahead
            && step.key == at.key
            && step.sp == at.sp as u32
        {
            if let Some(caller) = at.caller(step.rule, self.memory) {
                (ahead, at) = (outer, caller);
            } else if outer.is_empty()
                && step.rule == CompactRule::OUTERMOST
                && start + self.path.fresh_len <= self.path.capacity()
            {
                self.path.kept = start;
                return Ok(true);
            } else {
                break;
            }
        }
        (self.cursor, self.at) = (ahead.len(), at);
        self.path.push_previous(self.cursor..start)?;
        Ok(false)
    }
}
