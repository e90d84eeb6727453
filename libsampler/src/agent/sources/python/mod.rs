//! Finds CPython in the process, so that every path gets the Python frames that its native ones run.

mod handler;

pub use handler::Python;

use super::{Change, Source};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{Object, Scope};
use crate::agent::record::{self, Thread, note_about, store};
use crate::agent::system::handler::{copy_of, copying_is_denied};
use crate::metric;
use crate::unwind::python::{Interpreter, KEYS_IN_A_BLOCK, LAYOUTS};
use core::ffi::CStr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, Release};
use handler::{GIL_BLAME, HAS_RUN, STATE, codes};

const EVALUATOR: &CStr = c"_PyEval_EvalFrameDefault";
const UNKNOWN_VERSION: &str =
    "is not a release build of CPython 3.9 to 3.14, so only its native frames are shown.";
const CANNOT_COPY: &str =
    "shows only native frames, because Python's need process_vm_readv, which is forbidden here.";
const SECOND_COPY: &str = "is a second Python in its process, so only its native frames are shown.";

/// Where the type of code objects has its destructor, and what that was.
static DESTRUCTOR_SLOT: AtomicUsize = AtomicUsize::new(0);
static DESTRUCTOR: AtomicUsize = AtomicUsize::new(0);

impl Source for Python {
    fn start() {
        STATE.reserve();
        record::declare(&GIL_BLAME, &metric::GIL_BLAME);
        codes::forget_all();
        handler::interpreter().inspect(tell_collector);
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        if let (Some(state), Change::Began) = (STATE.of(thread), change) {
            // SAFETY: it only reads the thread pointer.
            let descriptor = unsafe { libc::pthread_self() } as u64;
            thread.record().descriptor.store(descriptor, Relaxed);
            state.reset(descriptor);
        }
    }

    fn on_object(image: Image, object: Object) {
        if object.lookup(c"Py_IsInitialized").is_some()
            && let Err(reason) = adopt(image, object)
        {
            note_about(object, reason);
        }
    }
}

fn adopt(image: Image, object: Object) -> Result<(), &'static str> {
    let interpreter = describe(image, object);
    if copying_is_denied() {
        return Err(CANNOT_COPY);
    }
    let interpreter = interpreter.ok_or(UNKNOWN_VERSION)?;
    let slot = (interpreter.code_type + u64::from(interpreter.layout().type_destructor)) as usize;
    let earlier = DESTRUCTOR_SLOT.load(Relaxed);
    if word(earlier as u64) == Some(free_code as *const () as u64) {
        // If its symbols lead to the first, none of its code will run.
        return if slot == earlier { Ok(()) } else { Err(SECOND_COPY) };
    }
    // SAFETY: a type object is writable, and `describe` has checked this one.
    let original = unsafe { AtomicUsize::from_ptr(slot as *mut usize) };
    DESTRUCTOR.store(original.load(Relaxed), Relaxed);
    original.store(free_code as *const () as usize, Release);
    DESTRUCTOR_SLOT.store(slot, Relaxed);
    tell_collector(&interpreter);
    handler::begin(interpreter);
    Ok(())
}

/// The address of a freed code object is soon another's. Knowing of each end spares a sample from
/// reading any code object that it has seen before.
extern "C" fn free_code(code: usize) {
    codes::note_freed(code as u64);
    if !HAS_RUN.load(Relaxed) {
        HAS_RUN.store(true, Relaxed);
    }
    // SAFETY: `adopt` stored the interpreter's own destructor there first.
    let free: extern "C" fn(usize) = unsafe { core::mem::transmute(DESTRUCTOR.load(Relaxed)) };
    free(code);
}

fn tell_collector(interpreter: &Interpreter) {
    let ((small, words), record) = (interpreter.pack(), &store::header().python);
    record.words.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
    record.small.store(small, Release);
}

fn word(address: u64) -> Option<u64> {
    // SAFETY: any bytes are a number.
    unsafe { copy_of(address) }
}

fn describe(image: Image, object: Object) -> Option<Interpreter> {
    let scope = object.scope()?;
    // An executable may hold a library's data.
    let data = |name| Some(scope.find(name)?.address as u64);
    let (code_type, runtime) = (data(c"PyCode_Type")?, data(c"_PyRuntime")?);
    let version = version_of(object)?;
    let layout = &LAYOUTS[version];
    // A build that traces references has other offsets.
    let size = word(code_type + u64::from(layout.type_basic_size))?;
    (size == u64::from(layout.code_basic_size)).then_some(())?;
    let (evaluator, extent) = (object.dynamic().symbols()?.extent(EVALUATOR)?, image.extent()?);
    Some(Interpreter {
        version: version as u8,
        keys_offset: keys_offset()?,
        waiters_offset: waiters_offset(scope).unwrap_or(0),
        code_type,
        runtime,
        object: [extent.start, extent.end],
        evaluator: [evaluator.start, evaluator.end],
    })
}

/// Its place in [`LAYOUTS`].
fn version_of(object: Object) -> Option<usize> {
    /// Structures still change in an alpha or beta.
    const RELEASE_CANDIDATE: u64 = 0xc;
    let has = |name| object.lookup(name).is_some();
    let minor = match object.lookup(c"Py_Version") {
        Some(address) => {
            let version = word(address as u64)?;
            let is_known = (version >> 24) as u8 == 3 && version >> 4 & 15 >= RELEASE_CANDIDATE;
            is_known.then_some((version >> 16) as u8)?
        }
        None if has(c"Py_NewRef") => 10,
        None => has(c"PyFrame_GetBack").then_some(9)?,
    };
    let is_free_threaded = has(c"_Py_MergeZeroLocalRefcount");
    LAYOUTS.iter().position(|it| (it.minor, it.is_free_threaded) == (minor, is_free_threaded))
}

/// glibc's descriptor of a thread is private. But its list of blocks of keys follows the first
/// block, and starts with that block's address.
fn keys_offset() -> Option<u16> {
    const BLOCK_BYTES: u64 = KEYS_IN_A_BLOCK * 16;
    const WORDS_SEARCHED: usize = 192;
    // SAFETY: it only reads the thread pointer.
    let descriptor = unsafe { libc::pthread_self() } as u64;
    // SAFETY: any bytes are numbers.
    let words: [u64; WORDS_SEARCHED] = unsafe { copy_of(descriptor) }?;
    let mut offsets = (0..).step_by(8).zip(words);
    offsets.find(|&(offset, word)| word == descriptor + offset - BLOCK_BYTES).map(|it| it.0 as u16)
}

/// glibc counts a condition's waiters in the word that has its flags, which has moved between versions.
fn waiters_offset(scope: Scope) -> Option<u8> {
    const SHARED_BETWEEN_PROCESSES: u32 = 1;
    #[repr(C, align(8))]
    struct Condition([u32; 12]);
    type Initialize = extern "C" fn(&mut Condition, &[u32; 2]) -> i32;
    let found = scope.lists().flatten().find_map(|object| {
        let is_glibc =
            [&b"libc.so"[..], b"libpthread.so"].map(|it| object.file_name().starts_with(it));
        is_glibc.contains(&true).then(|| object.lookup(c"pthread_cond_init"))?
    })?;
    // SAFETY: that is its type, and it only fills in the condition.
    let initialize: Initialize = unsafe { core::mem::transmute(found) };
    let mut condition = Condition([0; _]);
    initialize(&mut condition, &[SHARED_BETWEEN_PROCESSES, 0]);
    Some(4 * condition.0.iter().position(|&word| word == SHARED_BETWEEN_PROCESSES)? as u8)
}
