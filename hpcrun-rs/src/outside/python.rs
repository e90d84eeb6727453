//! Python's frames as a profile names them, and those of a thread that is blocked.

use super::unwinder::Walked;
use libsampler::frame::{Frame, FrameKind, Marker, Partial};
use libsampler::profile::NamedFrame;
use libsampler::unwind::python::{Chain, Interpreter, Text, line_at};
use libsampler::unwind::{Interpreted, Memory, Step, interleaved};

/// A deeper stack keeps its innermost frames.
const MOST_FRAMES: usize = 1280;
/// In place of a packed frame, with an index in the low bits.
const NAMED: u64 = 0xfff0 << 48;

/// A step of a path.
pub enum Level {
    Native(Frame),
    Named(NamedFrame),
}

/// What a code object holds.
pub struct Function {
    /// The name, the file's, and the table of lines.
    pub texts: [Vec<u8>; 3],
    /// The bytes of each character in the first two.
    pub widths: [u32; 2],
    pub first_line: u32,
}

impl Function {
    pub fn frame(&self, interpreter: &Interpreter, instruction: u32) -> NamedFrame {
        let (Self { texts: [name, file, lines], widths, first_line }, minor) =
            (self, interpreter.layout().minor);
        NamedFrame {
            kind: FrameKind::Function,
            name: decode(name, widths[0]).into(),
            file: Some(decode(file, widths[1]).into()),
            line: line_at(minor, lines, *first_line, instruction).unwrap_or(0),
            first_line: *first_line,
        }
    }
}

fn decode(bytes: &[u8], width: u32) -> String {
    let characters = bytes.chunks_exact(width.clamp(1, 4) as usize);
    let points = characters.map(|it| it.iter().rfold(0, |high, &byte| high << 8 | u32::from(byte)));
    points.map(|point| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// A blocked thread's path from the root to the leaf, with its Python frames if it has any.
pub(super) fn path(
    (walked, ending): Walked,
    python: Option<(Interpreter, u64)>,
    futex: Option<u64>,
    memory: &impl Memory,
) -> Vec<Level> {
    let mut steps = Vec::from_iter(walked.steps().copied());
    let mut found = Found { ending, ..Found::default() };
    if let Some((interpreter, thread)) = python
        && let Some(innermost) = steps.iter().position(|step| interpreter.runs(step))
    {
        // A native thread that is about to call Python has a state, but no frame.
        let mut gils = (interpreter.thread_states(memory, thread))
            .filter_map(|keyed| interpreter.gil(memory, keyed.state));
        if futex.is_some_and(|futex| gils.any(|gil| gil.has_futex(futex))) && innermost > 0 {
            steps.drain(1..innermost);
            steps[0].frame = Frame::Marker(Marker::GilWait).pack();
        }
        if let Some(keyed) = interpreter.thread_state(memory, thread)
            && found.read(&interpreter, keyed.state, &steps, memory).is_none()
        {
            found = Found { ending: ending.and(Err(Partial::TornFrames)), ..Found::default() };
        }
    }
    let level = |frame: u64| match found.names.get(frame.wrapping_sub(NAMED) as usize) {
        Some(name) => Some(Level::Named(name.clone())),
        None => Frame::unpack(frame).map(Level::Native),
    };
    let frames = interleaved(steps.iter(), steps.len(), &found.frames).filter_map(level);
    found
        .ending
        .err()
        .map(|it| Level::Native(Frame::Partial(it)))
        .into_iter()
        .chain(frames)
        .collect()
}

struct Found {
    frames: Vec<Interpreted>,
    names: Vec<NamedFrame>,
    ending: Result<(), Partial>,
}

impl Default for Found {
    fn default() -> Self {
        Self { frames: Vec::new(), names: Vec::new(), ending: Ok(()) }
    }
}

impl Found {
    fn read(
        &mut self,
        interpreter: &Interpreter,
        state: u64,
        steps: &[Step],
        memory: &impl Memory,
    ) -> Option<()> {
        let mut room = vec![Interpreted::default(); MOST_FRAMES];
        let mut chain = Chain::new(interpreter, &mut room);
        chain.follow((memory, memory), state, None)?;
        self.ending = self.ending.and(chain.ending);
        let copy = |text: Text| {
            let mut bytes = Vec::new();
            text.read(memory, |_, piece| bytes.extend(piece)).map(|()| bytes)
        };
        for frame in chain.place(steps.iter(), self.ending.is_ok()) {
            let code = interpreter.code(memory, frame)?;
            if code.is_artificial() {
                continue;
            }
            let function = Function {
                texts: [copy(code.name)?, copy(code.file)?, copy(code.lines)?],
                widths: [code.name.width.into(), code.file.width.into()],
                first_line: code.first_line,
            };
            let at = interpreter.instruction(frame.position, code.bytecode, code.instructions)?;
            self.frames.push(Interpreted { frame: NAMED + self.names.len() as u64, ..*frame });
            self.names.push(function.frame(interpreter, at));
        }
        Some(())
    }
}
