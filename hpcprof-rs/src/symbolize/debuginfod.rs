//! Fetches debug files from the servers in `DEBUGINFOD_URLS`.
//!
//! The work is left to elfutils' client library, so that its cache, time limits and other settings
//! are those that the user's debugger has.

use crate::messages::tell;
use libloading::{Library, Symbol};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{LazyLock, Once, OnceLock, mpsc};
use std::time::Duration;

const LIBRARY: &str = "libdebuginfod.so.1";
/// After this long the user is told what the wait is for.
const PATIENCE: Duration = Duration::from_secs(2);

type Begin = unsafe extern "C" fn() -> *mut c_void;
type Find = unsafe extern "C" fn(*mut c_void, *const u8, c_int, *mut *mut c_char) -> c_int;
type Release = unsafe extern "C" fn(*mut c_void);

/// Once the servers have failed, asking for each further library would only repeat the wait.
static FAILURE: OnceLock<String> = OnceLock::new();

fn is_set_up() -> bool {
    std::env::var("DEBUGINFOD_URLS").is_ok_and(|urls| !urls.trim().is_empty())
}

/// The path of the debug file with this build ID in the client's cache. The caller checks its ID.
pub fn debug_file(id: &[u8]) -> Option<PathBuf> {
    static TOLD: Once = Once::new();
    if !is_set_up() || id.is_empty() || FAILURE.get().is_some() {
        return None;
    }
    let (done, waiting) = mpsc::channel::<()>();
    std::thread::Builder::new()
        .spawn(move || {
            if waiting.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                let words = "waiting for debug information; an empty DEBUGINFOD_URLS does without";
                TOLD.call_once(|| tell(words));
            }
        })
        .ok()?;
    let found = find(id);
    drop(done);
    found.unwrap_or_else(|reason| {
        FAILURE.get_or_init(|| {
            tell(&format!("DEBUGINFOD_URLS is set, but {reason}"));
            reason
        });
        None
    })
}

fn find(id: &[u8]) -> Result<Option<PathBuf>, String> {
    // SAFETY: the library's initialisers only set up its own state, and it is never unloaded.
    static CLIENT: LazyLock<Option<Library>> =
        LazyLock::new(|| unsafe { Library::new(LIBRARY) }.ok());
    let library = CLIENT.as_ref().ok_or_else(|| {
        format!("{LIBRARY} was not found; install elfutils' debuginfod client to use it")
    })?;
    let unusable = |error| format!("{LIBRARY} cannot be used ({error})");
    // SAFETY: the types are those of elfutils/debuginfod.h. Each call has a client of its own. On
    // success the result is a descriptor and the path is from `malloc`, both for the caller to release.
    unsafe {
        let begin: Symbol<Begin> = library.get(b"debuginfod_begin").map_err(unusable)?;
        let find: Symbol<Find> = library.get(b"debuginfod_find_debuginfo").map_err(unusable)?;
        let end: Symbol<Release> = library.get(b"debuginfod_end").map_err(unusable)?;
        let (client, mut path) = (begin(), std::ptr::null_mut());
        if client.is_null() {
            return Err(format!("{LIBRARY} could not start"));
        }
        let result = find(client, id.as_ptr(), id.len() as c_int, &mut path);
        end(client);
        if result < 0 {
            return match io::Error::from_raw_os_error(-result) {
                // One file is unknown, or is beyond DEBUGINFOD_MAXSIZE.
                error if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::FileTooLarge) => {
                    Ok(None)
                }
                error => Err(format!("no debug information could be fetched: {error}")),
            };
        }
        let found = super::elf::path_of(CStr::from_ptr(path).to_bytes()).to_owned();
        libc::free(path.cast());
        libc::close(result);
        Ok(Some(found))
    }
}
