//! stdio reaches the kernel within libc, through a table of each kind of stream's functions. Wrapping
//! the entries that read, write and close counts `fprintf` and `getc` too, once for each buffer.

use super::wrappers::{self, Shape};
use super::{descriptors, tallies};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{Call, Caller, Hook, Import, Object, Observer};
use crate::agent::record::{note_about, store};
use crate::agent::system::{copy_of, process};
use crate::shared::FileOperation::{Read, Write};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// The start of a `FILE`, which is public.
#[repr(C)]
struct Stream {
    _flags_and_read_area: [usize; 4],
    write_base: usize,
    write_next: usize,
    _other_areas_and_markers: [usize; 7],
    older: usize,
    descriptor: i32,
    _offsets_and_lock: [usize; 5],
    /// Its buffer of wide characters, which starts with the same five pointers.
    wide: usize,
    _spare: [usize; 3],
    /// Positive if it is wide.
    orientation: i32,
}

const TABLE_ENTRIES: usize = 21;
/// Streams beyond these are not looked at when the process exits.
const MOST_STREAMS: usize = 1 << 16;
const MOST_WIDE_CHARACTERS: usize = 1 << 16;

/// The address of libc's pointer to its newest stream.
static STREAMS: AtomicUsize = AtomicUsize::new(0);
static LAST_FLUSH_IS_COUNTED: AtomicBool = AtomicBool::new(false);

pub fn descriptor(stream: usize) -> Option<u32> {
    // SAFETY: libc has made it, or is about to read it.
    u32::try_from(unsafe { (stream as *const Stream).as_ref() }?.descriptor).ok()
}

/// An entry is known by the function that it holds, so a table with another layout comes to no harm.
pub fn adopt(image: Image, libc: Object) {
    let Some(streams) = libc.lookup(c"_IO_list_all") else { return };
    let Some(caller) = Caller::of(image, libc).filter(|_| STREAMS.swap(streams, Relaxed) == 0)
    else {
        return;
    };
    let steps: [(_, Observer<Shape>, _); 3] = [
        (c"_IO_file_read", wrappers::other, Shape::StreamTransfer(Read)),
        (c"_IO_file_write", on_write, Shape::StreamTransfer(Write)),
        (c"_IO_file_close", wrappers::other, Shape::ClosesStream),
    ];
    let tables = [c"_IO_file_jumps", c"_IO_wfile_jumps"].map(|name| libc.lookup(name));
    let wrap = |table: Option<usize>, (name, observer, shape)| {
        let (table, target) = (table? as *const usize, libc.lookup(name)?);
        let mut entries = (0..TABLE_ENTRIES).map(|index| table.wrapping_add(index));
        // SAFETY: the table is that long.
        let entry = entries.find(|&entry| unsafe { *entry } == target)?;
        caller.redirect(&Import::in_table(name, entry), target, observer, shape)
    };
    if !tables.into_iter().all(|table| steps.into_iter().all(|step| wrap(table, step).is_some())) {
        note_about(
            libc,
            "has streams that the profiler does not know, so stdio is not counted by file",
        );
    }
}

extern "C" fn on_write(hook: &'static Hook<Shape>, call: Call) -> usize {
    if LAST_FLUSH_IS_COUNTED.load(Relaxed) { hook.target } else { wrappers::other(hook, call) }
}

/// A stream that maps its file has a table of its own, whose close is not seen.
pub extern "C" fn on_fclose(hook: &'static Hook<Shape>, call: Call) -> usize {
    let closed = descriptor(call.argument(0));
    // SAFETY: it takes no more.
    let result = unsafe { call.make(hook.target, 1) };
    closed.inspect(|&it| descriptors::forget(it..=it));
    call.return_with(result)
}

impl Stream {
    /// Wide characters that have yet to be converted count as they would in UTF-8.
    fn unflushed_bytes(&self) -> usize {
        // SAFETY: any bytes are numbers.
        let wide =
            (self.orientation > 0).then(|| unsafe { copy_of::<[usize; 5]>(self.wide as u64) });
        let [.., base, next] = wide.flatten().unwrap_or_default();
        // SAFETY: as above.
        let read = |address| unsafe { copy_of::<u32>(address as u64) };
        let characters = (base..next).step_by(size_of::<u32>()).take(MOST_WIDE_CHARACTERS);
        let lengths =
            characters.map_while(read).map(|it| char::from_u32(it).map_or(1, char::len_utf8));
        lengths.fold(self.write_next.saturating_sub(self.write_base), usize::saturating_add)
    }
}

/// `exit` empties the buffers only after the profile is written, so this counts them in advance.
pub fn count_unflushed() {
    let list = STREAMS.load(Relaxed) as *const usize;
    if list.is_null() || !process::owns_state() || LAST_FLUSH_IS_COUNTED.swap(true, Relaxed) {
        return;
    }
    // SAFETY: it is libc's variable. Streams are copied, since another thread may be closing one.
    let read =
        |address: usize| (address != 0).then(|| unsafe { copy_of::<Stream>(address as u64) })?;
    // SAFETY: as above.
    let newest = read(unsafe { list.read_volatile() });
    if newest.is_none() {
        return LAST_FLUSH_IS_COUNTED.store(false, Relaxed);
    }
    for stream in core::iter::successors(newest, |it| read(it.older)).take(MOST_STREAMS) {
        if let bytes @ 1.. = stream.unflushed_bytes()
            && let Some(file) = u32::try_from(stream.descriptor).ok().and_then(descriptors::file)
        {
            store::header().files.unflushed_bytes.fetch_add(bytes as u64, Relaxed);
            tallies::count_in_advance(file, Write, bytes as u64);
        }
    }
}
