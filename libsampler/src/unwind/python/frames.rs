//! Follows a thread's chain of frames, and finds the native frame that runs each.
//!
//! From 3.10 on, each call of the evaluator keeps a record in its own native frame, whose address
//! gives the place. Counting those calls would go wrong while one begins or ends.

use super::{Interpreter, field};
use crate::frame::Partial;
use crate::unwind::{Interpreted, Memory, Registers, Step};

/// The evaluator's frame is far smaller. A larger step is one between two stacks.
pub(super) const LARGEST_FRAME: u32 = 1 << 16;
/// Free-threaded builds and 3.14 keep flags in a reference's low bits.
pub(super) const TAG_BITS: u64 = 7;
/// The evaluator has linked its first frame within so many bytes of its start.
const PROLOGUE_BYTES: u64 = 256;
/// A thread state, which holds the root of 3.10's chain of records, is smaller than this.
const STATE_BYTES: u64 = 512;

/// Frames, innermost first, of one thread or of a thread and the one for which it works.
pub struct Chain<'a> {
    interpreter: &'a Interpreter,
    room: &'a mut [Interpreted],
    len: usize,
    /// Why outer frames are missing, if they are.
    pub ending: Result<(), Partial>,
}

impl<'a> Chain<'a> {
    #[inline(always)]
    pub fn new(interpreter: &'a Interpreter, room: &'a mut [Interpreted]) -> Self {
        Self { interpreter, room, len: 0, ending: Ok(()) }
    }

    /// Adds a thread's frames. `None` if they are torn. 3.10's records on the stack are read through
    /// `stack`, since they are linked before they are filled in. `running` are the thread's registers,
    /// unless it is in a call.
    #[inline(always)]
    pub fn follow(
        &mut self,
        memories @ (memory, _): (&impl Memory, &impl Memory),
        state: u64,
        running: Option<&Registers>,
    ) -> Option<()> {
        let (layout, first) = (self.interpreter.layout(), self.len);
        let frame = self.interpreter.innermost_frame(memory, state)?;
        let cframe = match layout.minor {
            10 | 11 => field(memory, state, layout.thread_cframe)?,
            _ => 0,
        };
        self.follow_from(memories, state, (frame, cframe), running).or_else(|| {
            (self.len, self.ending) = (first, Ok(()));
            self.follow_outer_call(memories, state, running?.pc)
        })
    }

    /// In 3.11 and 3.12, a call of the evaluator links its record before that names any frame.
    #[cold]
    #[inline(never)]
    fn follow_outer_call(
        &mut self,
        memories @ (memory, _): (&impl Memory, &impl Memory),
        state: u64,
        pc: u64,
    ) -> Option<()> {
        let layout = self.interpreter.layout();
        let has_begun = pc.wrapping_sub(self.interpreter.evaluator[0]) >= PROLOGUE_BYTES;
        (matches!(layout.minor, 11 | 12) && !has_begun).then_some(())?;
        // Its link may not be written yet either.
        let inner = field(memory, state, layout.thread_cframe)?;
        let outer = field(memory, inner, layout.cframe_caller).filter(|&outer| outer > inner)?;
        let frame = field(memory, outer, layout.cframe_frame).filter(|&frame| frame != 0)?;
        self.follow_from(memories, state, (frame, outer), None)
    }

    #[inline(always)]
    fn follow_from(
        &mut self,
        (memory, stack): (&impl Memory, &impl Memory),
        state: u64,
        (mut frame, mut cframe): (u64, u64),
        running: Option<&Registers>,
    ) -> Option<()> {
        let (layout, first) = (self.interpreter.layout(), self.len);
        let (mut unanchored, mut passed) = (first, 0);
        // A loop comes back to the frame that was last seen at a power of two.
        for steps in 1..=2 * self.room.len() {
            if frame == 0 {
                break;
            } else if frame == passed || frame & TAG_BITS != 0 {
                return None;
            } else if steps.is_power_of_two() {
                passed = frame;
            }
            let is_entry = layout.least_entry != 0
                && u16::from(field(memory, frame, layout.frame_entry)? as u8) >= layout.least_entry;
            if !is_entry || layout.minor == 11 {
                let Some(slot) = self.room.get_mut(self.len) else { break };
                *slot = Interpreted {
                    frame: field(memory, frame, layout.frame_code)? & !TAG_BITS,
                    position: field(memory, frame, layout.frame_position)?,
                    copy: match layout.frame_copy {
                        0 => 0,
                        offset => field(memory, frame, offset)? as u32,
                    },
                    anchor: 0,
                };
                self.len += 1;
            }
            let mut caller = field(memory, frame, layout.frame_caller)?;
            if caller == 0 && steps == 1 && !is_entry && layout.minor >= 12 {
                caller = self.interpreter.frame_yielded_to(memory, state, running?)?;
            }
            if is_entry {
                let anchor = if layout.minor == 11 { cframe } else { frame };
                let called = self.room.get_mut(unanchored..self.len)?;
                called.iter_mut().for_each(|it| it.anchor = anchor as u32);
                unanchored = self.len;
                if layout.minor == 11 && caller != 0 {
                    // A coroutine that passes on a thrown exception has the flag, but no call.
                    let outer = field(memory, cframe, layout.cframe_caller)?;
                    if field(memory, outer, layout.cframe_frame)? == caller {
                        cframe = outer;
                    }
                }
            }
            // In 3.9, the chain ends at such a coroutine.
            if caller == 0
                && layout.frame_generator != 0
                && field(memory, frame, layout.frame_generator)? != 0
            {
                self.ending = Err(Partial::TornFrames);
            }
            frame = caller;
        }
        if frame != 0 {
            self.ending = Err(Partial::TooDeep);
        }
        match layout.minor {
            9 => Some(()),
            10 => self.anchor_at_cframes(stack, first, cframe, state),
            _ => (self.ending.is_err() || unanchored == self.len).then_some(()),
        }
    }

    /// There is one for each frame, but for the innermost while its call begins or ends.
    fn anchor_at_cframes(
        &mut self,
        memory: &impl Memory,
        first: usize,
        innermost: u64,
        state: u64,
    ) -> Option<()> {
        let caller = self.interpreter.layout().cframe_caller;
        let is_call = |cframe: &u64| *cframe != 0 && cframe.wrapping_sub(state) >= STATE_BYTES;
        let cframes = || {
            let first = Some(innermost).filter(is_call);
            core::iter::successors(first, |&it| field(memory, it, caller).filter(is_call))
        };
        let frames = self.room.get_mut(first..self.len)?;
        let count = if self.ending.is_err() {
            frames.len()
        } else {
            cframes().take(frames.len() + 1).count()
        };
        let lacking = frames.len().saturating_sub(count);
        let anchors = core::iter::repeat_n(innermost, lacking)
            .chain(cframes().skip(count.saturating_sub(frames.len())));
        frames.iter_mut().zip(anchors).for_each(|(frame, anchor)| frame.anchor = anchor as u32);
        Some(())
    }

    /// Places the frames among `steps`, which are innermost first, and leaves out those that are
    /// not run there. Where the steps are not whole, the outer frames go above them all.
    #[inline(always)]
    pub fn place<'s, Steps: Iterator<Item = &'s Step> + Clone>(
        self,
        steps: Steps,
        is_whole: bool,
    ) -> &'a mut [Interpreted] {
        let frames = self.room.get_mut(..self.len).unwrap_or_default();
        let (interpreter, is_whole) = (self.interpreter, is_whole && self.ending.is_ok());
        let callers = steps.clone().skip(1);
        let mut sized = (0..)
            .zip(steps.clone().zip(callers))
            .map(|(depth, (step, caller))| (depth, step, caller.sp.wrapping_sub(step.sp)));
        if interpreter.layout().minor == 9 {
            place_by_count(interpreter, frames, sized, is_whole);
            return frames;
        }
        let (mut kept, mut last) = (0, None);
        for nth in 0..frames.len() {
            let anchor = frames[nth].anchor;
            let depth = match last {
                Some((same, depth)) if same == anchor => depth,
                _ => {
                    let mut ahead = sized.clone();
                    let found = ahead.find(|&(_, step, size)| {
                        // The record of a cut chain's last call was not reached.
                        let is_next = anchor == 0 && interpreter.evaluates(step);
                        (is_next || anchor.wrapping_sub(step.sp) < size)
                            && size < LARGEST_FRAME
                            && interpreter.runs(step)
                    });
                    if found.is_some() {
                        sized = ahead;
                    }
                    let is_above = |outermost: &Step| {
                        anchor == 0 || anchor.wrapping_sub(outermost.sp) as i32 >= 0
                    };
                    let above = || !is_whole && steps.clone().last().is_some_and(is_above);
                    found.map(|it| it.0).or_else(|| above().then_some(u32::MAX))
                }
            };
            last = Some((anchor, depth));
            if let Some(anchor) = depth {
                frames[kept] = Interpreted { anchor, ..frames[nth] };
                kept += 1;
            }
        }
        &mut frames[..kept]
    }
}

/// 3.9 leaves no record. A call that has no frame yet, or no more, is the innermost one.
#[inline(never)]
fn place_by_count<'s>(
    interpreter: &Interpreter,
    frames: &mut [Interpreted],
    sized: impl Iterator<Item = (u32, &'s Step, u32)> + Clone,
    is_whole: bool,
) {
    let within = sized.clone().filter(|it| interpreter.evaluates(it.1));
    let (count, size) = within.fold((0, 0), |(count, _), it| (count + 1, it.2));
    // The compiler moves the evaluator's rare paths elsewhere, where only their frame's size tells.
    let cold_size = (count < frames.len()).then_some(size);
    let calls = sized.filter(|&(_, step, size)| {
        interpreter.evaluates(step) || Some(size) == cold_size && interpreter.runs(step)
    });
    let count = if is_whole { calls.clone().count() } else { frames.len() };
    let mut depths = calls.map(|it| it.0).skip(count.saturating_sub(frames.len())).peekable();
    let lacking = frames.len().saturating_sub(count);
    for (nth, frame) in frames.iter_mut().enumerate() {
        let depth = if nth < lacking { depths.peek().copied() } else { depths.next() };
        frame.anchor = depth.unwrap_or(u32::MAX);
    }
}
