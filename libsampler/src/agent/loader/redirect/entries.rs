//! Sends the calls of a function that is linked into the executable past an observer. No slot leads
//! to it, so a jump takes the place of its first instructions, which then run from a page nearby.
//!
//! It is done before the executable's code has run, so no thread is within those instructions.

use super::hook::{self, Observer};
use crate::agent::loader::elf::Image;
use crate::agent::system::{self, syscall};
use crate::unwind::arch::detour::{DETOUR_BYTES, JUMP_BYTES, Prologue};
use core::ops::Range;
use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};

const MOST_FUNCTIONS: usize = 16;

pub struct Entries<'a> {
    image: Image<'a>,
    page: usize,
    /// Each jump and its place, until the page can run.
    jumps: [Option<(usize, [u8; JUMP_BYTES])>; MOST_FUNCTIONS],
}

impl<'a> Entries<'a> {
    /// The page lies just below the executable, where it is in the way of no heap.
    pub fn of(image: Image<'a>) -> Option<Self> {
        let size = system::page_size();
        let wanted = (image.extent()?.start as usize & !(size - 1)).checked_sub(size)?;
        let (access, flags) = (PROT_READ | PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the address is only a hint, so nothing is replaced.
        let page =
            unsafe { syscall!(SYS_mmap, wanted, size, access, flags, usize::MAX, 0) }.ok()?;
        Some(Self { image, page, jumps: [None; _] })
    }

    /// `None` if the function does not start in a way that is safe to move.
    pub fn prepare<T: PartialEq>(
        &mut self,
        function: Range<usize>,
        observer: Observer<T>,
        data: T,
    ) -> Option<()> {
        let code = self.image.mapped(function.start as u64, function.len() as u64)?;
        let prologue = Prologue::of(code.bytes)?;
        let index = self.jumps.iter().position(Option::is_none)?;
        let detour = self.page + index * DETOUR_BYTES;
        let stub = hook::stub_for(observer, detour, data)?;
        let (bytes, jump) = prologue.detour(function.start, detour, stub)?;
        // SAFETY: it lies in our page.
        unsafe { (detour as *mut [u8; DETOUR_BYTES]).write(bytes) };
        self.jumps[index] = Some(jump);
        Some(())
    }

    /// `None`, with no function changed, where the system lets no program write code.
    pub fn redirect(self) -> Option<()> {
        const RUNS: i32 = PROT_READ | PROT_EXEC;
        let protect = |start: usize, len: usize, access: i32| {
            let page = start & !(system::page_size() - 1);
            // SAFETY: code stays able to run meanwhile.
            unsafe { syscall!(SYS_mprotect, page, start + len - page, access) }.ok()
        };
        protect(self.page, 1, RUNS)?;
        for (place, jump) in self.jumps.into_iter().flatten() {
            let mut segments = self.image.segments(libc::PT_LOAD);
            let segment = segments.find(|it| self.image.range(it).contains(&(place as u64)))?;
            let writes = if segment.p_flags & libc::PF_W != 0 { PROT_WRITE } else { 0 };
            protect(place, JUMP_BYTES, RUNS | PROT_WRITE)?;
            // SAFETY: the detour does what these bytes did, and nothing jumps into them.
            unsafe { (place as *mut [u8; JUMP_BYTES]).write_volatile(jump) };
            protect(place, JUMP_BYTES, RUNS | writes);
        }
        Some(())
    }
}
