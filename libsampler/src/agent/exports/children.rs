//! Logs the programs that the process starts, so that one which takes no agent is not overlooked.
//!
//! This runs in children of `vfork` and of a bare `clone` too. So it uses little stack, takes no
//! lock, and writes only to the log, whose cursor is in the shared memory itself.

use crate::agent::record::store;
use crate::agent::system::text::Text;
use crate::agent::system::{self, process};
use crate::launchers::programs::Evidence;
use crate::settings;
use crate::shared::{KEEPS_AGENT, LOSES_AGENT};
use core::ffi::{CStr, c_char};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Release;

/// A program with a longer path is noticed only by its CPU time.
type Path = Text<512>;
/// A list of C strings that ends with null, or null.
pub type Words = *const *const c_char;

/// Where libc looks if `PATH` is not set.
const DEFAULT_PATH: &[u8] = b"/bin:/usr/bin";

/// How a function names the program to start.
#[derive(Clone, Copy)]
pub enum Program {
    Path(*const c_char),
    /// A name without a slash is looked for along `PATH`.
    Searched(*const c_char),
    /// A path from a descriptor. An empty one means the descriptor's own file.
    At(i32, *const c_char),
}

#[derive(Clone, Copy)]
pub enum Environment {
    Own,
    Given(Words),
    /// It is among variadic arguments that cannot be seen.
    Unknown,
}

/// # Safety
/// The pointers must be null, or valid as `execve` requires.
pub unsafe fn log(program: Program, arguments: Words, environment: Environment) {
    if !process::is_profiled() {
        return;
    }
    // SAFETY: the caller's promise.
    let (Some(path), mut arguments) = (unsafe { (locate(program), words(arguments).skip(1)) })
    else {
        return;
    };
    let keeps_agent = match environment {
        Environment::Own => has_agent(process::environment()),
        // SAFETY: the caller's promise.
        Environment::Given(list) => has_agent(unsafe { words(list) }),
        Environment::Unknown => true,
    };
    let add = |path: Path| {
        store::header()
            .started
            .add(if keeps_agent { KEEPS_AGENT } else { LOSES_AGENT }, path.as_bytes());
    };
    // A launcher is not profiled, so it logs nothing. Its program is the first word that names one.
    // hpcrun-rs speaks for its own program.
    let name = path.as_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let is_launcher = name != b"hpcrun-rs" && Evidence::for_name(name).is_some();
    add(path);
    if is_launcher && let Some(launched) = arguments.find_map(search) {
        add(launched);
    }
}

/// # Safety
/// See [`Words`].
unsafe fn words<'a>(list: Words) -> impl Iterator<Item = &'a [u8]> + Clone {
    // SAFETY: the caller's promise.
    (0..).map_while(move |index| unsafe {
        text(if list.is_null() { return None } else { *list.add(index) })
    })
}

/// # Safety
/// It must be null or a C string.
unsafe fn text<'a>(pointer: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

fn value<'a>(mut entries: impl Iterator<Item = &'a [u8]>, name: &str) -> Option<&'a [u8]> {
    let value =
        entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(value.strip_suffix(b"\0").unwrap_or(value))
}

fn has_agent<'a>(entries: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    const AGENT: &[u8] = b"libsampler";
    let preloaded = value(entries.clone(), "LD_PRELOAD").unwrap_or_default();
    preloaded.windows(AGENT.len()).any(|part| part == AGENT)
        && value(entries, settings::VARIABLE).is_some_and(|settings| !settings.is_empty())
}

/// The absolute path, if there is such a program. Many callers try each folder of `PATH` in turn.
///
/// # Safety
/// The name must be null or a C string.
unsafe fn locate(program: Program) -> Option<Path> {
    let (Program::Path(name) | Program::Searched(name) | Program::At(_, name)) = program;
    // SAFETY: the caller's promise.
    let name = unsafe { text(name) }?;
    match program {
        Program::Searched(_) => search(name),
        Program::At(descriptor @ 0.., _) if !name.starts_with(b"/") => {
            let digit = |place| b'0' + (descriptor / 10_i32.pow(place) % 10) as u8;
            let mut link = Text::<32>::of(*b"/proc/self/fd/");
            link.extend((0..=descriptor.max(1).ilog10()).rev().map(digit));
            let mut start = Path::new();
            start.fill(|room| system::read_link(link.as_c_str(), room).unwrap_or(0));
            executable(start.as_bytes(), name)
        }
        _ => executable(b"", name),
    }
}

/// The executable file that a command of this name would run.
pub fn search(name: &[u8]) -> Option<Path> {
    if name.contains(&b'/') {
        return executable(b"", name);
    }
    let folders = value(process::environment(), "PATH").unwrap_or(DEFAULT_PATH);
    folders.split(|&byte| byte == b':').find_map(|folder| executable(folder, name))
}

/// Either part may be empty.
fn executable(folder: &[u8], name: &[u8]) -> Option<Path> {
    let mut path = Path::new();
    for part in [folder, name].into_iter().filter(|part| !part.is_empty()) {
        if !part.starts_with(b"/") {
            if path.as_bytes().is_empty() {
                path.fill(|room| system::working_directory(room).unwrap_or(0));
            }
            path.push(b"/");
        }
        path.push(part);
    }
    let mode = system::stat(path.as_c_str()).ok()?.st_mode;
    (mode & libc::S_IFMT == libc::S_IFREG && mode & 0o111 != 0).then_some(path)
}

/// The kernel's count of the children's time lasts through `exec`, so it need not start at 0.
pub fn record_cpu_time(place: &AtomicU64) {
    let ns = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec) as u64 * 1000;
    if let Ok(usage) = system::usage(libc::RUSAGE_CHILDREN) {
        place.store(ns(usage.ru_utime) + ns(usage.ru_stime), Release);
    }
}
