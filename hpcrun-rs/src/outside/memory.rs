//! Memory that is not ours: a copy of a thread's stack, a living process, or a file.

use libsampler::unwind::{Mapped, Memory};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::IoSliceMut;

const PAGE: u64 = 4096;

pub struct CopiedStack<'a> {
    copy: Mapped<'a>,
    /// Whether any read has wanted more than the copy holds.
    pub was_outrun: Cell<bool>,
}

impl<'a> CopiedStack<'a> {
    pub fn new(address: u64, bytes: &'a [u8]) -> Self {
        Self { copy: Mapped { address, bytes }, was_outrun: Cell::new(false) }
    }
}

impl Memory for CopiedStack<'_> {
    fn bytes<'a>(&'a self, address: u64, spare: &'a mut [u8]) -> &'a [u8] {
        self.copy.bytes(address, spare)
    }

    fn word(&self, address: u64) -> Option<u64> {
        let word = self.copy.word(address);
        self.was_outrun.update(|was| was || word.is_none() && address >= self.copy.address);
        word
    }
}

/// Bytes that are dear to fetch, so that each page is fetched once.
#[derive(Default)]
pub struct Pages(RefCell<HashMap<u64, Vec<u8>>>);

impl Pages {
    /// As [`Memory::bytes`]. `fetch` fills the start of a page, and says how far it got.
    pub fn bytes<'a>(
        &self,
        address: u64,
        spare: &'a mut [u8],
        fetch: impl Fn(u64, &mut [u8]) -> Option<usize>,
    ) -> &'a [u8] {
        let (mut pages, mut done) = (self.0.borrow_mut(), 0);
        while done < spare.len() {
            let at = address.wrapping_add(done as u64);
            let page = pages.entry(at / PAGE).or_insert_with(|| {
                let mut page = [0; PAGE as usize];
                let len = fetch(at - at % PAGE, &mut page).unwrap_or(0);
                page[..len].to_vec()
            });
            let Some(rest @ [_, ..]) = page.get((at % PAGE) as usize..) else { break };
            let len = rest.len().min(spare.len() - done);
            spare[done..][..len].copy_from_slice(&rest[..len]);
            done += len;
        }
        &spare[..done]
    }
}

/// A process that is read without stopping it.
pub struct LiveMemory {
    tid: Pid,
    pages: Pages,
}

impl LiveMemory {
    pub fn new(tid: u32) -> Self {
        Self { tid: Pid::from_raw(tid as i32), pages: Pages::default() }
    }
}

impl Memory for LiveMemory {
    fn bytes<'a>(&'a self, address: u64, spare: &'a mut [u8]) -> &'a [u8] {
        self.pages.bytes(address, spare, |start, page| {
            let remote = RemoteIoVec { base: start as usize, len: page.len() };
            process_vm_readv(self.tid, &mut [IoSliceMut::new(page)], &[remote]).ok()
        })
    }
}
