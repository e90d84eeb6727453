//! Finds NVIDIA's CUPTI at run time, and declares the few functions of it that are used.

use crate::agent::loader::libc_originals::next;
use crate::agent::system::process::{self, PATH_BYTES};
use crate::agent::system::recovery::guarded;
use crate::agent::system::text::Text;
use crate::settings::{self, CUPTI_NAMES};
use core::ffi::{CStr, c_char};

/// That of CUDA 11.8, the oldest whose records were compared with ours.
const OLDEST_VERSION: u32 = 18;
const MULTIPLE_SUBSCRIBERS: u32 = 39;

/// The address of a function whose fourth argument is a [`CallData`].
pub type OnCall = usize;
pub type OnRequest = extern "C" fn(*mut usize, *mut usize, *mut usize);
pub type OnBuffer = extern "C" fn(usize, u32, usize, usize, usize);

/// `CUpti_CallbackData`
#[repr(C)]
pub struct CallData {
    pub is_exit: u32,
    pub function: *const c_char,
    _parameters_to_context: [usize; 4],
    _context_id: u32,
    _tools_own: usize,
    pub correlation: u32,
}

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*);)+) => {
        /// Each gives 0 or an error.
        #[derive(Clone, Copy)]
        pub struct Cupti { $(pub $field: unsafe extern "C" fn($($argument),*) -> u32,)+ }

        impl Cupti {
            fn within(handle: usize) -> Option<Self> {
                // SAFETY: those are their types.
                unsafe {
                    let find = next!(dlsym: fn(usize, *const c_char) -> usize);
                    Some(Self { $($field: core::mem::transmute::<
                        usize,
                        Option<unsafe extern "C" fn($($argument),*) -> u32>,
                    >(find(handle, $symbol.as_ptr()))?,)+ })
                }
            }
        }
    };
}

functions! {
    version = c"cuptiGetVersion" (*mut u32);
    describe = c"cuptiGetResultString" (u32, *mut *const c_char);
    subscribe = c"cuptiSubscribe" (*mut usize, OnCall, usize);
    unsubscribe = c"cuptiUnsubscribe" (usize);
    function_name = c"cuptiGetCallbackName" (u32, u32, *mut *const c_char);
    enable_callback = c"cuptiEnableCallback" (u32, usize, u32, u32);
    register_buffers = c"cuptiActivityRegisterCallbacks" (OnRequest, OnBuffer);
    enable_records = c"cuptiActivityEnable" (u32);
    next_record = c"cuptiActivityGetNextRecord" (usize, usize, *mut *const u8);
    dropped_records = c"cuptiActivityGetNumDroppedRecords" (usize, u32, *mut usize);
    flush = c"cuptiActivityFlushAll" (u32);
    timestamp = c"cuptiGetTimestamp" (*mut u64);
}

#[derive(Clone, Copy)]
pub enum Failure {
    Missing,
    TooOld,
    Taken,
    Silent,
    NoRoom,
    /// By its name.
    Error(&'static str),
}

impl Failure {
    pub fn explain(self) -> [&'static str; 3] {
        const FIX: &str = ". Install the CUPTI that goes with the driver's CUDA, as with `pip \
                           install nvidia-cuda-cupti-cu12`, or set HPCRUN_RS_CUPTI to its libcupti.so";
        match self {
            Self::Missing => ["no CUPTI library could be loaded", "", FIX],
            Self::TooOld => ["the CUPTI library is older than CUDA 11.8", "", FIX],
            Self::Taken => ["another tool holds CUPTI", "", ". Run without that tool"],
            Self::Silent => [
                "CUPTI gave no record of any launch",
                ", as one that is older than the device does",
                FIX,
            ],
            Self::NoRoom => ["too many other functions are wrapped", "", ""],
            Self::Error(name) => ["CUPTI failed with ", name, FIX],
        }
    }
}

impl Cupti {
    /// The first that takes a subscriber, and the handle of that.
    pub fn subscribed(on_call: OnCall) -> Result<(Self, usize), Failure> {
        // SAFETY: that is its type, and the path is a C string.
        let open = |path: &CStr, flags: i32| unsafe {
            let open = next!(dlopen: fn(*const c_char, i32) -> usize);
            Some(open(path.as_ptr(), libc::RTLD_LAZY | flags)).filter(|&handle| handle != 0)
        };
        // Two copies in one process would fight over the driver.
        if let Some(own) = CUPTI_NAMES.iter().find_map(|name| open(name, libc::RTLD_NOLOAD)) {
            return Self::subscribe_to(own, on_call);
        }
        let listed = process::settings().all(settings::CUPTI).filter_map(|path| {
            let path = guarded(|| Text::<PATH_BYTES>::of(path))?;
            open(guarded(|| path.as_c_str())?, 0)
        });
        let mut outcome = Err(Failure::Missing);
        for handle in listed.chain(CUPTI_NAMES.iter().filter_map(|name| open(name, 0))) {
            outcome = match (Self::subscribe_to(handle, on_call), outcome) {
                (last @ (Ok(_) | Err(Failure::Taken)), _) => return last,
                (_, first @ Err(Failure::Error(_))) => first,
                (failure, _) => failure,
            };
        }
        outcome
    }

    fn subscribe_to(handle: usize, on_call: OnCall) -> Result<(Self, usize), Failure> {
        let cupti = Self::within(handle).ok_or(Failure::TooOld)?;
        let (mut version, mut subscriber) = (0, 0);
        // SAFETY: each writes one value.
        unsafe {
            cupti.check((cupti.version)(&raw mut version))?;
            if version < OLDEST_VERSION {
                return Err(Failure::TooOld);
            }
            cupti.check((cupti.subscribe)(&raw mut subscriber, on_call, 0))?;
        }
        Ok((cupti, subscriber))
    }

    pub fn check(&self, result: u32) -> Result<(), Failure> {
        let mut name = c"an unknown error".as_ptr();
        match result {
            0 => Ok(()),
            MULTIPLE_SUBSCRIBERS => Err(Failure::Taken),
            // SAFETY: it gives a constant C string or none, and the library stays loaded.
            _ => Err(Failure::Error(unsafe {
                (self.describe)(result, &raw mut name);
                let name = name.as_ref().and_then(|name| CStr::from_ptr(name).to_str().ok());
                name.unwrap_or("an unknown error")
            })),
        }
    }
}
