//! What runs in place of each function.

use super::tallies::{self, Timing};
use super::{descriptors, names, stdio};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::Thread;
use crate::agent::system::machine::stubs::quick_observer;
use crate::agent::system::process;
use crate::agent::system::recovery::guarded;
use crate::cycles;
use crate::shared::FileOperation::{self, Close, Open, Read, Write};
use core::ffi::{CStr, c_char};

/// The most that any of the functions takes.
const ARGUMENTS: usize = 6;

/// What a function's arguments and result mean. The numbers are positions of arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// It takes a descriptor first, and returns the bytes.
    Transfer(FileOperation),
    /// The same with a `FILE`, for which it is the step that calls the kernel.
    StreamTransfer(FileOperation),
    Copy {
        from: u8,
        to: u8,
    },
    /// It takes an `aiocb` whose request a thread of libc has served, and returns the bytes.
    Completes,
    Descriptor(FileOperation, u8),
    Path(FileOperation, u8),
    /// A folder's descriptor, and then a path.
    PathAt(FileOperation, u8),
    OpensStream,
    ReopensStream,
    ClosesStream,
    OpensFolder,
    ClosesFolder,
    /// It closes its second argument.
    Replaces,
    ClosesAny,
}

// For the functions that programs call in tight loops. Their third argument is a size.
quick_observer!(on_read: Shape, goes_untimed::<false>, count_untimed::<false>, other);
quick_observer!(on_write: Shape, goes_untimed::<true>, count_untimed::<true>, other);

extern "C" fn goes_untimed<const WRITES: bool>(call: Call) -> bool {
    tallies::goes_untimed(
        call.argument(0) as u32,
        if WRITES { Write } else { Read },
        call.argument(2),
    )
}

extern "C" fn count_untimed<const WRITES: bool>(call: Call, result: usize) {
    tallies::count_untimed(
        call.argument(0) as u32,
        if WRITES { Write } else { Read },
        moved(result),
        &call,
    );
}

fn moved(result: usize) -> u64 {
    (result as isize).max(0) as u64
}

#[inline(never)]
pub extern "C" fn other(hook: &'static Hook<Shape>, call: Call) -> usize {
    // A program may forbid itself to read the clock, and is no longer profiled then.
    let is_counted = || Thread::current().is_some() && process::is_profiled();
    // Afterwards there is nothing to ask about what was closed.
    let closed = hook.data.closes(&call);
    let closed_file = closed.and_then(descriptors::known);
    closed.inspect(|&it| descriptors::forget(it..=it));
    let start = is_counted().then(cycles::now);
    // SAFETY: it takes no more.
    let result = unsafe { call.make(hook.target, ARGUMENTS) };
    // Another thread may have used the descriptor meanwhile.
    closed.inspect(|&it| descriptors::forget(it..=it));
    if hook.data == Shape::ClosesAny {
        guarded(descriptors::forget_all);
    }
    if let Some(start) = start.filter(|_| is_counted()) {
        let end = cycles::now();
        let timing = Timing { end, cycles: end.saturating_sub(start) };
        guarded(|| hook.data.count(&call, result, closed_file, timing));
    }
    call.return_with(result)
}

/// A `DIR` starts with its descriptor.
fn folder_descriptor(folder: usize) -> Option<u32> {
    // SAFETY: libc has made it, or is about to read it.
    unsafe { (folder as *const u32).as_ref() }.copied()
}

impl Shape {
    fn closes(self, call: &Call) -> Option<u32> {
        match self {
            Self::Descriptor(Close, _) => Some(call.argument(0) as u32),
            Self::Replaces => Some(call.argument(1) as u32),
            Self::ClosesStream => stdio::descriptor(call.argument(0)),
            Self::ReopensStream => stdio::descriptor(call.argument(2)),
            Self::ClosesFolder => folder_descriptor(call.argument(0)),
            _ => None,
        }
    }

    fn count(
        self,
        call: &Call,
        result: usize,
        closed_file: Option<u32>,
        timing: Timing,
    ) -> Option<()> {
        let argument = |position: u8| call.argument(position.into());
        let on = |descriptor, operation, bytes, timing| {
            tallies::count(
                descriptor,
                descriptors::file(descriptor)?,
                operation,
                bytes,
                timing,
                call,
            )
        };
        let number = u32::try_from(result as i32).ok();
        let by_path = |operation, folder: i32, path: usize, outcome: Option<u32>| {
            // SAFETY: libc gives the calling thread's `errno`.
            let error = outcome.is_none().then(|| unsafe { *libc::__errno_location() });
            // After any other error, the path may not be readable.
            let was_read = [libc::ENOENT, libc::EACCES, libc::EEXIST, libc::ENOTDIR, libc::EISDIR];
            error.is_none_or(|it| was_read.contains(&it)).then_some(())?;
            // SAFETY: the kernel has read it. Null stands for the descriptor's own file.
            let path = (path != 0).then(|| unsafe { CStr::from_ptr(path as *const c_char) });
            let file = match path.map_or(&[][..], CStr::to_bytes) {
                [] => descriptors::file(u32::try_from(folder).ok()?)?,
                path => {
                    let base = || descriptors::file(u32::try_from(folder).ok()?);
                    let base = if folder == libc::AT_FDCWD || path[0] == b'/' {
                        None
                    } else {
                        Some(base()?)
                    };
                    let file = names::of_path(base, path, error != Some(libc::ENOENT));
                    match outcome.filter(|_| operation == Open) {
                        Some(descriptor) => descriptors::opened(descriptor, file)?,
                        None => file?,
                    }
                }
            };
            tallies::count(0, file, operation, 0, timing, call)
        };
        match self {
            Self::Transfer(operation) => on(argument(0) as u32, operation, moved(result), timing),
            Self::StreamTransfer(operation) => {
                on(stdio::descriptor(argument(0))?, operation, moved(result), timing)
            }
            Self::Copy { from, to } => {
                let half = Timing { cycles: timing.cycles / 2, ..timing };
                on(argument(from) as u32, Read, moved(result), half);
                on(argument(to) as u32, Write, moved(result), half)
            }
            Self::Completes => {
                /// libc notes the kind of every request there, with this added for 64-bit offsets.
                const WIDE: i32 = 128;
                // SAFETY: libc has just read it. These are its first two fields.
                let [descriptor, kind] = unsafe { *(argument(0) as *const [i32; 2]) };
                let operation = match kind & !WIDE {
                    libc::LIO_READ => Read,
                    libc::LIO_WRITE => Write,
                    _ => FileOperation::Sync,
                };
                on(descriptor as u32, operation, moved(result), timing)
            }
            Self::Descriptor(Close, _) | Self::ClosesStream | Self::ClosesFolder => {
                tallies::count(0, closed_file?, Close, 0, timing, call)
            }
            Self::Descriptor(operation, at) => on(argument(at) as u32, operation, 0, timing),
            Self::Path(operation, at) => by_path(operation, libc::AT_FDCWD, argument(at), number),
            Self::PathAt(operation, at) => {
                by_path(operation, argument(at) as i32, argument(at + 1), number)
            }
            Self::OpensStream | Self::ReopensStream => {
                by_path(Open, libc::AT_FDCWD, argument(0), stdio::descriptor(result))
            }
            Self::OpensFolder => {
                by_path(Open, libc::AT_FDCWD, argument(0), folder_descriptor(result))
            }
            _ => None,
        }
    }
}
