//! The one-line files that every round reads. They stay open, since opening costs more than reading.

use crate::descriptors;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// Each takes a page of the kernel's memory.
const MOST_FILES: usize = 1024;
/// Clocks and the ends of processes need descriptors more.
const SHARE_OF_DESCRIPTORS: usize = 8;
const LONGEST_LINE: usize = 256;

thread_local! {
    /// By thread and name. The file of a thread that has ended fails, even if its ID is in use again.
    static FILES: RefCell<HashMap<(u32, &'static str), File>> = RefCell::default();
}

pub fn line(pid: u32, tid: u32, name: &'static str) -> io::Result<String> {
    let read = |file: &File| {
        let mut bytes = [0; LONGEST_LINE];
        let len = file.read_at(&mut bytes, 0)?;
        Ok(String::from_utf8_lossy(&bytes[..len]).into_owned())
    };
    FILES.with_borrow_mut(|files| {
        match files.get(&(tid, name)).map(read) {
            Some(Ok(line)) => return Ok(line),
            Some(Err(_)) => drop(files.remove(&(tid, name))),
            None => {}
        }
        let file = File::open(format!("/proc/{pid}/task/{tid}/{name}"))?;
        let line = read(&file);
        // Most of them may be of threads that are gone.
        if files.len() >= MOST_FILES.min(descriptors::limit() / SHARE_OF_DESCRIPTORS) {
            files.clear();
        } else if line.is_ok() && descriptors::can_spare(&file) {
            files.insert((tid, name), file);
        }
        line
    })
}
