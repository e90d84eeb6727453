//! The one-line files that every round reads. They stay open, since opening costs more than reading.

use crate::descriptors;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

/// Each takes a page of the kernel's memory.
const MOST_FILES: usize = 1024;
/// Clocks and the ends of processes need descriptors more.
const SHARE_OF_DESCRIPTORS: usize = 16;
const LONGEST_LINE: usize = 256;
/// Longer than the pause between two looks at a thread. A file that is left so long is closed.
const PATIENCE: Duration = Duration::from_secs(8);

struct Kept {
    /// By thread and name, with whether each was read since the last sweep. The file of a thread that
    /// has ended fails, even if its ID is in use again.
    files: HashMap<(u32, &'static str), (File, bool)>,
    most: usize,
    swept: Instant,
}

thread_local! {
    static KEPT: RefCell<Kept> = RefCell::new(Kept {
        files: HashMap::new(),
        most: MOST_FILES.min(descriptors::limit() / SHARE_OF_DESCRIPTORS),
        swept: Instant::now(),
    });
}

pub fn line(pid: u32, tid: u32, name: &'static str) -> io::Result<String> {
    let read = |file: &File| {
        let mut bytes = [0; LONGEST_LINE];
        let len = file.read_at(&mut bytes, 0)?;
        Ok(String::from_utf8_lossy(&bytes[..len]).into_owned())
    };
    KEPT.with_borrow_mut(|Kept { files, most, swept }| {
        if swept.elapsed() > PATIENCE {
            files.retain(|_, (_, was_read)| std::mem::take(was_read));
            *swept = Instant::now();
        }
        if let Some((file, was_read)) = files.get_mut(&(tid, name)) {
            *was_read = true;
            if let Ok(line) = read(file) {
                return Ok(line);
            }
            files.remove(&(tid, name));
        }
        let file = File::open(format!("/proc/{pid}/task/{tid}/{name}"))?;
        let line = read(&file);
        if line.is_ok() && files.len() < *most && descriptors::can_spare(&file) {
            files.insert((tid, name), (file, true));
        }
        line
    })
}
