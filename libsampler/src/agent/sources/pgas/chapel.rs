//! Counts Chapel's gets, puts and remote tasks, through the callbacks that its runtime offers to tools.

use super::METRICS;
use crate::agent::loader::redirect::{self, Call, Hook};
use crate::agent::loader::symbol_table::SymbolTable;
use crate::agent::record::{self, store};
use crate::agent::sources::calls::{Direction, Metrics, Operation, Site, Traffic};
use crate::frame::FrameKind;
use crate::shared::NameRecord;
use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Block,
    Strided,
    Task,
}

/// In the order of `chpl_comm_cb_event_kind_t`, each by the function that reports it.
const KINDS: [(&str, Shape, Direction); 9] = [
    ("chpl_comm_put", Shape::Block, Direction::Sent),
    ("chpl_comm_put_nb", Shape::Block, Direction::Sent),
    ("chpl_comm_put_strd", Shape::Strided, Direction::Sent),
    ("chpl_comm_get", Shape::Block, Direction::Fetched),
    ("chpl_comm_get_nb", Shape::Block, Direction::Fetched),
    ("chpl_comm_get_strd", Shape::Strided, Direction::Fetched),
    ("chpl_comm_execute_on", Shape::Task, Direction::Sent),
    ("chpl_comm_execute_on_nb", Shape::Task, Direction::Sent),
    ("chpl_comm_execute_on_fast", Shape::Task, Direction::Sent),
];

/// Major and minor.
type Version = (u32, u32);
/// The versions whose events are known. Each transfer has had an ID since the first.
const KNOWN: core::ops::Range<Version> = (1, 16)..(3, 0);
const WITHOUT_TYPE_INDEX: Version = (1, 20);
const WITH_LINES_OF_TASKS: Version = (2, 0);

/// The start of `chpl_comm_cb_info_t`. What follows depends on the [`Shape`].
#[repr(C)]
struct Event<T> {
    _kind: u32,
    local: i32,
    remote: i32,
    details: T,
}

/// A remote task has its argument's size in the same place.
#[repr(C)]
struct Block {
    _addresses: [usize; 2],
    bytes: u64,
}

#[repr(C)]
struct Strided {
    _addresses_and_strides: [usize; 4],
    /// One more than there are levels.
    counts: *const u64,
    levels: i32,
    element_bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
struct Kind {
    name: &'static str,
    shape: Shape,
    direction: Direction,
    /// How many bytes into an event its line lies, followed by the number of its file.
    line_offset: Option<usize>,
    files: &'static [*const c_char],
    /// Where the program was compiled.
    directory: &'static CStr,
}

impl Operation for Kind {
    const METRICS: &'static Metrics = &METRICS;

    fn name(&self) -> impl Iterator<Item = u8> + Clone {
        self.name.bytes()
    }
}

/// `None` if it is no Chapel program, or of a version that is not known.
pub fn adopt(symbols: &SymbolTable) -> Option<()> {
    let [install, version, directory, files, file_count] = symbols.find([
        "chpl_comm_install_callback",
        "chpl_compileVersion",
        "chpl_compileDirectory",
        "chpl_filenameTable",
        "chpl_filenameTableSize",
    ]);
    // SAFETY: those are the types of Chapel's function and constants, and the program is relocated.
    let (install, version, directory, files) = unsafe {
        let text =
            |it: usize| (*(it as *const *const c_char)).as_ref().map(|it| CStr::from_ptr(it));
        let files = files.zip(file_count).map(|(files, count)| {
            core::slice::from_raw_parts(files.start as _, *(count.start as *const u32) as usize)
        });
        (
            core::mem::transmute::<usize, extern "C" fn(u32, usize) -> i32>(install?.start),
            parse_version(text(version?.start)?).filter(|it| KNOWN.contains(it))?,
            directory.and_then(|it| text(it.start)).unwrap_or_default(),
            files.unwrap_or_default(),
        )
    };
    let numbers_before_line = size_of::<i32>() * if version < WITHOUT_TYPE_INDEX { 2 } else { 1 };
    for (number, (name, shape, direction)) in (0..).zip(KINDS) {
        let line_offset = match shape {
            Shape::Block => Some(size_of::<Event<Block>>() + numbers_before_line),
            Shape::Strided => Some(size_of::<Event<Strided>>() + numbers_before_line),
            Shape::Task => (version >= WITH_LINES_OF_TASKS).then_some(size_of::<Event<Block>>()),
        };
        let kind = Kind { name, shape, direction, line_offset, files, directory };
        install(number, redirect::stub_for(count, 0, kind)?);
    }
    Some(())
}

fn parse_version(text: &CStr) -> Option<Version> {
    let mut numbers = text.to_str().ok()?.split('.').map(|it| it.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

extern "C" fn count(hook: &'static Hook<Kind>, call: Call) -> usize {
    // SAFETY: the runtime passes an event of the kind for which this hook was installed.
    unsafe { count_event(hook, &call, call.argument(0) as _) };
    call.return_with(0)
}

/// # Safety
/// The event must be of the hook's kind.
#[inline(always)]
unsafe fn count_event(hook: &'static Hook<Kind>, call: &Call, event: *const u8) -> Option<()> {
    let kind = &hook.data;
    // SAFETY: the caller's promise. Every event is long enough for a block.
    let (&Event { local, remote, .. }, bytes, [line, file]) = unsafe {
        let block = &*event.cast::<Event<Block>>();
        let bytes = match kind.shape {
            Shape::Strided => (*event.cast::<Event<Strided>>()).details.bytes(),
            _ => block.details.bytes,
        };
        (block, bytes, kind.line_offset.map_or([0; 2], |at| *event.add(at).cast::<[u32; 2]>()))
    };
    // Strided and non-blocking transfers are reported even within a locale.
    if local == remote {
        return None;
    }
    let place = u64::from(file) << u32::BITS | u64::from(line);
    let site = Site::at_place(hook, call.return_address(), place, || kind.name_at(file, line))?;
    site.count::<Kind>(call, bytes)?;
    Traffic::with(remote as u32).map(|traffic| traffic.add(kind.direction, 1, bytes))
}

impl Strided {
    /// # Safety
    /// The runtime must be about to make this transfer.
    unsafe fn bytes(&self) -> u64 {
        // SAFETY: the runtime reads the same counts.
        let counts = (0..=self.levels).map(|level| unsafe { *self.counts.offset(level as isize) });
        counts.fold(self.element_bytes, u64::wrapping_mul)
    }
}

impl Kind {
    /// A name with a file tells the analyser that the runtime reported the call, from within it.
    fn name_at(&self, file: u32, line: u32) -> Option<u32> {
        let offset = record::name(FrameKind::Operation, self.name())?;
        let name = store::region().get::<NameRecord>(offset)?;
        let path = self.files.get(file as usize).filter(|it| !it.is_null() && line as i32 > 0);
        // SAFETY: the table holds constant C strings.
        let path = path.map(|&path| unsafe { CStr::from_ptr(path) }.to_bytes());
        // Chapel's own modules are under `$CHPL_HOME`, and what is no file is called `<internal>`.
        let path = path.filter(|path| path.ends_with(b".chpl"));
        let parts: [&[u8]; 3] = match path {
            None => [b"<unknown>", b"", b""],
            Some(path @ [b'/' | b'$', ..]) => [path, b"", b""],
            Some(path) if self.directory.is_empty() => [path, b"", b""],
            Some(path) => [self.directory.to_bytes(), b"/", path],
        };
        store::save(&name.file, parts.into_iter().flatten().copied());
        name.first_line.store(path.map_or(0, |_| line), Relaxed);
        Some(offset)
    }
}
