//! Follows the program's mappings, so that a page fault can say what kind of memory it touched.
//!
//! Nothing here runs unless `-e` samples faults. What libc maps for itself is not seen, and that
//! is nearly all heap.

use super::events;
use super::handler::memory_map;
use crate::agent::loader::elf::{self, Image};
use crate::agent::loader::redirect::{Call, Caller, Hook, Object, Observer};
use crate::agent::record::{modules, threads::bounds};
use crate::agent::system::process::{self, PATH_BYTES};
use crate::agent::system::recovery::guarded;
use crate::agent::system::text::Text;
use crate::agent::system::{self, syscall};
use crate::frame::{Frame, Marker};
use crate::unwind::Stack;
use core::ops::{ControlFlow, Range};

/// Files that stand for memory and not for data.
const MEMORY_FILES: [&[u8]; 5] =
    [b"/dev/shm/", b"/run/shm/", b"/memfd:", b"/dev/zero", b"/dev/hugepages"];
const FAILED: usize = usize::MAX;

fn are_wanted() -> bool {
    events::requested().any(|event| event.counts_faults())
}

fn marker(marker: Marker) -> u64 {
    Frame::Marker(marker).pack()
}

fn pages(start: usize, len: usize) -> Range<u64> {
    start as u64
        ..start.wrapping_add(len).wrapping_add(system::page_size() - 1) as u64
            & !(system::page_size() as u64 - 1)
}

pub fn stack_began(stack: Stack) {
    if are_wanted() {
        memory_map::insert(stack.bottom..stack.top, marker(Marker::StackMemory));
    }
}

pub fn stack_ended(stack: Stack) {
    memory_map::remove(stack.bottom..stack.top);
}

/// The loader's list lock must be held.
pub fn objects_changed() {
    if !are_wanted() {
        return;
    }
    let loaded = marker(Marker::StaticMemory);
    memory_map::ranges()
        .filter(|&(_, frame)| frame == loaded)
        .for_each(|(range, _)| memory_map::remove(range));
    // The program may raise its limit, and then the main stack can grow down to the highest object.
    let mut room = bounds::largest_main_stack();
    elf::each_image(|image| {
        if let Some(whole) = image.extent() {
            if room.contains(whole.end) {
                room.bottom = whole.end;
            }
            memory_map::insert(whole, loaded);
        }
        ControlFlow::Continue(())
    });
    memory_map::insert(room.bottom..room.top, marker(Marker::StackMemory));
}

/// Redirects a new object's calls that map memory.
pub fn adopt(image: Image, object: Object) {
    let Some(caller) = are_wanted().then(|| Caller::of(image, object)).flatten() else { return };
    for import in object.imports() {
        let observer: Observer<()> = match import.name().to_bytes() {
            b"mmap" | b"mmap64" => on_map,
            b"munmap" => on_unmap,
            b"mremap" => on_remap,
            b"shmat" => on_attach,
            b"shmdt" => on_detach,
            _ => continue,
        };
        if let Ok(real) = caller.resolve(&import) {
            caller.redirect(&import, real.address, observer, ());
        }
    }
}

extern "C" fn on_map(hook: &'static Hook<()>, call: Call) -> usize {
    // SAFETY: `mmap` takes six arguments.
    let start = unsafe { call.make(hook.target, 6) };
    if start != FAILED {
        guarded(|| {
            let frame = frame_of(call.argument(3) as i32, call.argument(4) as u32);
            memory_map::insert(pages(start, call.argument(1)), frame);
        });
    }
    call.return_with(start)
}

extern "C" fn on_unmap(hook: &'static Hook<()>, call: Call) -> usize {
    // Beforehand, since another thread may have the addresses the moment they are free.
    memory_map::remove(pages(call.argument(0), call.argument(1)));
    hook.target
}

extern "C" fn on_remap(hook: &'static Hook<()>, call: Call) -> usize {
    let old = pages(call.argument(0), call.argument(1));
    let frame = memory_map::frame_at(old.start);
    memory_map::remove(old.clone());
    // SAFETY: `mremap` takes at most five arguments.
    let start = unsafe { call.make(hook.target, 5) };
    memory_map::insert(if start == FAILED { old } else { pages(start, call.argument(2)) }, frame);
    call.return_with(start)
}

extern "C" fn on_attach(hook: &'static Hook<()>, call: Call) -> usize {
    // SAFETY: `shmat` takes three arguments, and the kernel fills a structure of integers.
    unsafe {
        let start = call.make(hook.target, 3);
        let mut status: libc::shmid_ds = core::mem::zeroed();
        if start != FAILED
            && syscall!(SYS_shmctl, call.argument(0), libc::IPC_STAT, &raw mut status).is_ok()
        {
            memory_map::insert(pages(start, status.shm_segsz), marker(Marker::SharedMemory));
        }
        call.return_with(start)
    }
}

extern "C" fn on_detach(hook: &'static Hook<()>, call: Call) -> usize {
    let segment = memory_map::ranges().find(|(range, _)| range.start == call.argument(0) as u64);
    segment.into_iter().for_each(|(range, _)| memory_map::remove(range));
    hook.target
}

#[inline(never)]
fn frame_of(flags: i32, descriptor: u32) -> u64 {
    let memory =
        if flags & libc::MAP_SHARED != 0 { Marker::SharedMemory } else { Marker::HeapMemory };
    if flags & libc::MAP_ANONYMOUS != 0 {
        return marker(memory);
    }
    let mut path = Text::<PATH_BYTES>::new();
    path.fill(|room| system::descriptor_path(descriptor, room).unwrap_or(0));
    if MEMORY_FILES.iter().any(|start| path.as_bytes().starts_with(start)) {
        return marker(memory);
    }
    let is_named = !path.as_bytes().is_empty() && process::owns_state();
    let module = is_named.then(|| modules::mapped_file(path.as_bytes())).flatten();
    module.map_or(marker(Marker::UnknownMemory), |module| Frame::Code { module, address: 0 }.pack())
}
