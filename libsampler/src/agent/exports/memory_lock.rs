//! `mlockall` for the program's memory alone. The agent's would count against `ulimit -l`, and
//! every page of its reservation would be filled in.

use crate::agent::loader::elf;
use crate::agent::record::{store, threads};
use crate::agent::system::machine::own_dynamic_section;
use crate::agent::system::{self, Descriptor, syscall};
use core::ops::{ControlFlow, Range};
use libc::{MCL_CURRENT, MCL_FUTURE, MCL_ONFAULT};

/// Does what `mlockall` would. `None` if the kernel is to do it after all.
pub fn lock_all(flags: i32) -> Option<system::Result<()>> {
    if flags & MCL_FUTURE != 0 {
        system::keep_new_mappings_unlocked();
    }
    if flags & MCL_CURRENT == 0 || flags & !(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) != 0 {
        return None;
    }
    let (image, mut program_bytes) = (own_image(), 0);
    each_program_range(&image, |range| program_bytes += range.end - range.start)?;
    let fits = program_bytes <= system::limit(libc::RLIMIT_MEMLOCK).rlim_cur;
    // SAFETY: locking changes no contents.
    unsafe {
        // This fills in nothing, and tells whether the program is exempt from the limit.
        match syscall!(SYS_mlockall, MCL_CURRENT | MCL_ONFAULT) {
            Ok(_) => {}
            Err(libc::ENOMEM) if fits => {}
            Err(libc::ENOMEM) => return Some(Err(libc::ENOMEM)),
            Err(_) => return None,
        }
        let _ = syscall!(SYS_munlockall);
        let on_fault = if flags & MCL_ONFAULT != 0 { libc::MLOCK_ONFAULT } else { 0 };
        // First, so that nothing which another thread maps meanwhile is missed.
        if flags & MCL_FUTURE != 0 {
            let _ = syscall!(SYS_mlockall, flags & !MCL_CURRENT);
        }
        // `mlockall` too ignores the mappings that cannot be filled in.
        let lock = |range: Range<u64>| {
            _ = syscall!(SYS_mlock2, range.start, range.end - range.start, on_fault)
        };
        each_program_range(&image, lock).map(Ok)
    }
}

/// The agent's code and static data.
fn own_image() -> Range<u64> {
    let (mut found, page) = (0..0, system::page_size() as u64);
    elf::each_image(|image| {
        if !image.contains(own_dynamic_section()) {
            return ControlFlow::Continue(());
        }
        let whole = image.extent().unwrap_or_default();
        found = whole.start & !(page - 1)..whole.end.next_multiple_of(page);
        ControlFlow::Break(())
    });
    found
}

/// The kernel joins adjacent mappings, so one line of its list may hold parts of both kinds.
fn each_program_range(image: &Range<u64>, mut visit: impl FnMut(Range<u64>)) -> Option<()> {
    each_mapping(|mut rest| {
        while !rest.is_empty() {
            let ours = [image.clone(), store::addresses()].into_iter().chain(threads::addresses());
            let overlapping = ours.filter(|own| own.start < rest.end && rest.start < own.end);
            let next = overlapping.min_by_key(|own| own.start).unwrap_or(rest.end..rest.end);
            if rest.start < next.start {
                visit(rest.start..next.start);
            }
            rest.start = next.end;
        }
    })
}

/// Each line of the list starts with `START-END `, in hexadecimal.
fn each_mapping(mut visit: impl FnMut(Range<u64>)) -> Option<()> {
    let file = Descriptor::open(c"/proc/thread-self/maps", libc::O_RDONLY).ok()?;
    let (mut buffer, mut bounds, mut field) = ([0; 1024], [0_u64; 2], 0);
    loop {
        let len = file.read(&mut buffer).ok()?;
        if len == 0 {
            return Some(());
        }
        for &byte in buffer.iter().take(len) {
            match (char::from(byte).to_digit(16), bounds.get_mut(field)) {
                _ if byte == b'\n' => {
                    visit(bounds[0]..bounds[1]);
                    (bounds, field) = ([0; 2], 0);
                }
                (Some(digit), Some(bound)) => *bound = *bound << 4 | u64::from(digit),
                _ => field += 1,
            }
        }
    }
}
