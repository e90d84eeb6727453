//! The functions that the agent calls, in the OpenCL library that the program calls.

use super::super::ledger::{self, Device};
use crate::agent::loader::redirect::Object;
use crate::agent::system::recovery::guarded;
use crate::agent::system::text::Text;
use core::ffi::CStr;
use core::mem::{MaybeUninit, transmute};
use core::ptr::null_mut;

const QUEUE_DEVICE: u32 = 0x1091;
const KERNEL_FUNCTION_NAME: u32 = 0x1190;
const IMAGE_ELEMENT_SIZE: u32 = 0x1111;
const DEVICE_NAME: u32 = 0x102b;
const DEVICE_PLATFORM: u32 = 0x1031;
const DEVICE_UUID: u32 = 0x106a;
const DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
const COMMAND_QUEUED: u32 = 0x1280;
const COMMAND_START: u32 = 0x1282;
const COMMAND_END: u32 = 0x1283;
const COMPLETE: i32 = 0;
const MOST_DEVICES: usize = 64;

/// SYCL names a kernel by a mangled C++ type.
pub type KernelName = MaybeUninit<[u8; 4096]>;
pub type Callback = extern "C" fn(usize, i32, u64);
type Query = unsafe extern "C" fn(usize, u32, usize, *mut u8, *mut usize) -> i32;
type ListDevices = unsafe extern "C" fn(usize, u64, u32, *mut usize, *mut u32) -> i32;

/// Every handle that its methods take must be one that the library has just accepted or made.
#[derive(Clone, Copy, PartialEq)]
pub struct Library {
    queue_info: usize,
    kernel_info: usize,
    image_info: usize,
    device_info: usize,
    event_times: usize,
    list_devices: usize,
    set_callback: usize,
    retain_event: usize,
    release_event: usize,
}

/// Returns the length of the answer.
fn ask<T>(function: usize, handle: usize, what: u32, room: &mut T) -> Option<usize> {
    let (room, mut len) = (core::ptr::from_mut(room).cast(), 0);
    // SAFETY: all these functions have that type, and write no more than there is room for.
    let error = unsafe {
        transmute::<usize, Query>(function)(handle, what, size_of::<T>(), room, &raw mut len)
    };
    (error == 0).then_some(len.min(size_of::<T>()))
}

fn value<T: Default>(function: usize, handle: usize, what: u32) -> Option<T> {
    let mut value = T::default();
    ask(function, handle, what, &mut value).map(|_| value)
}

fn text<const N: usize>(
    (function, handle, what): (usize, usize, u32),
    room: &mut MaybeUninit<[u8; N]>,
) -> Option<&[u8]> {
    let len = ask(function, handle, what, room)?;
    // SAFETY: so many bytes have been written.
    let bytes = unsafe { core::slice::from_raw_parts(room.as_ptr().cast(), len) };
    CStr::from_bytes_until_nul(bytes).ok().map(CStr::to_bytes).filter(|it| !it.is_empty())
}

impl Library {
    pub fn within(object: Object) -> Option<Self> {
        Some(Self {
            queue_info: object.lookup(c"clGetCommandQueueInfo")?,
            kernel_info: object.lookup(c"clGetKernelInfo")?,
            image_info: object.lookup(c"clGetImageInfo")?,
            device_info: object.lookup(c"clGetDeviceInfo")?,
            event_times: object.lookup(c"clGetEventProfilingInfo")?,
            list_devices: object.lookup(c"clGetDeviceIDs")?,
            set_callback: object.lookup(c"clSetEventCallback")?,
            retain_event: object.lookup(c"clRetainEvent")?,
            release_event: object.lookup(c"clReleaseEvent")?,
        })
    }

    pub fn kernel_name<'a>(&self, kernel: usize, room: &'a mut KernelName) -> &'a [u8] {
        let name = text((self.kernel_info, kernel, KERNEL_FUNCTION_NAME), room);
        name.unwrap_or(ledger::UNNAMED_KERNEL.as_bytes())
    }

    pub fn pixel_bytes(&self, image: usize) -> u64 {
        value(self.image_info, image, IMAGE_ELEMENT_SIZE).unwrap_or(0)
    }

    pub fn device_id(&self, queue: usize) -> Option<usize> {
        value(self.queue_info, queue, QUEUE_DEVICE)
    }

    /// The device's name, and what tells it from its namesakes on the node.
    #[cold]
    pub fn add_device(&self, id: usize) -> Option<Device> {
        let mut name = MaybeUninit::<[u8; 256]>::uninit();
        let name = text((self.device_info, id, DEVICE_NAME), &mut name).unwrap_or(b"OpenCL device");
        let uuid = |device| value::<[u8; 16]>(self.device_info, device, DEVICE_UUID);
        let listed = self.siblings(id);
        let place = listed.iter().position(|&device| device == id);
        // Ranks that each see one device all have it first. But some drivers give theirs one UUID.
        let own = uuid(id).filter(|&own| {
            let mut others = listed.iter().filter(|&&other| other != 0 && other != id);
            own != [0; 16] && others.all(|&other| uuid(other) != Some(own))
        });
        guarded(|| {
            let mut label = Text::<320>::of(name.trim_ascii().iter().chain(b" #").copied());
            match (place, own) {
                (Some(_), Some(uuid)) => label.extend(ledger::short_uuid(uuid)),
                (Some(place), None) => label.extend(ledger::decimal(place as u32)),
                // A part of a device is the process's own.
                (None, _) => label.extend(ledger::decimal(id as u32)),
            }
            Device::add(id as u64, label.as_bytes())
        })?
    }

    /// The devices of its platform, and then zeros.
    fn siblings(&self, device: usize) -> [usize; MOST_DEVICES] {
        let mut all = [0; MOST_DEVICES];
        if let Some(platform) = value(self.device_info, device, DEVICE_PLATFORM) {
            // SAFETY: that is its type, and there is room for so many.
            unsafe {
                let list = transmute::<usize, ListDevices>(self.list_devices);
                list(platform, DEVICE_TYPE_ALL, MOST_DEVICES as u32, all.as_mut_ptr(), null_mut());
            }
        }
        all
    }

    /// When its command was queued, began and ended, on the device's clock.
    pub fn times(&self, event: usize) -> Option<[u64; 3]> {
        let time = |what| value(self.event_times, event, what);
        Some([time(COMMAND_QUEUED)?, time(COMMAND_START)?, time(COMMAND_END)?])
    }

    pub fn call_when_complete(&self, event: usize, callback: Callback, data: u64) -> bool {
        type Set = unsafe extern "C" fn(usize, i32, Callback, u64) -> i32;
        // SAFETY: that is its type.
        unsafe { transmute::<usize, Set>(self.set_callback)(event, COMPLETE, callback, data) == 0 }
    }

    pub fn retain(&self, event: usize) {
        // SAFETY: that is its type.
        unsafe { transmute::<usize, unsafe extern "C" fn(usize) -> i32>(self.retain_event)(event) };
    }

    pub fn release(&self, event: usize) {
        // SAFETY: that is its type.
        unsafe {
            transmute::<usize, unsafe extern "C" fn(usize) -> i32>(self.release_event)(event)
        };
    }
}
