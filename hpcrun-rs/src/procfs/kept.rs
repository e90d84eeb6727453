//! The files that every round or checkpoint reads. They stay open, since opening costs more than reading.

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
/// The kernel writes each of them whole at the first read, if there is room.
const USUAL_BYTES: usize = 2048;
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

pub fn text(pid: u32, tid: u32, name: &'static str) -> io::Result<String> {
    let read = |file: &File| {
        let mut bytes = vec![0; USUAL_BYTES];
        loop {
            let len = file.read_at(&mut bytes, 0)?;
            if len < bytes.len() {
                return Ok(String::from_utf8_lossy(&bytes[..len]).into_owned());
            }
            bytes.resize(2 * len, 0);
        }
    };
    KEPT.with_borrow_mut(|Kept { files, most, swept }| {
        if swept.elapsed() > PATIENCE {
            files.retain(|_, (_, was_read)| std::mem::take(was_read));
            *swept = Instant::now();
        }
        if let Some((file, was_read)) = files.get_mut(&(tid, name)) {
            *was_read = true;
            if let Ok(text) = read(file) {
                return Ok(text);
            }
            files.remove(&(tid, name));
        }
        let file = File::open(format!("/proc/{pid}/task/{tid}/{name}"))?;
        let text = read(&file);
        if text.is_ok() && files.len() < *most && descriptors::can_spare(&file) {
            files.insert((tid, name), (file, true));
        }
        text
    })
}
