//! The functions of OpenCL that are wrapped, and which of their arguments say what.

use super::super::ledger::{FILL, FROM_DEVICE, OTHER_COPY, TO_DEVICE, WITHIN_DEVICE};
use core::ffi::CStr;

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    /// It takes its properties as bits, or as a list.
    CreateQueue,
    CreateQueueFromList,
    Wait,
    Enqueue(Command),
}

/// The numbers are positions of arguments. The queue is always the first.
#[derive(Clone, Copy, PartialEq)]
pub struct Command {
    /// `None` for a kernel, which is the second argument.
    pub name: Option<&'static str>,
    pub bytes: Bytes,
    pub blocking: Option<u8>,
    pub event: u8,
    /// Then the place for its error code follows that for its event.
    pub returns_pointer: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bytes {
    None,
    Size(u8),
    /// Three extents, in bytes.
    Region(u8),
    /// The same in the pixels of an image, which comes second.
    Pixels(u8, u8),
}

const fn command(name: &'static str, bytes: Bytes, blocking: Option<u8>, event: u8) -> Function {
    Function::Enqueue(Command { name: Some(name), bytes, blocking, event, returns_pointer: false })
}

const fn kernel(event: u8) -> Function {
    let (name, bytes, blocking) = (None, Bytes::None, None);
    Function::Enqueue(Command { name, bytes, blocking, event, returns_pointer: false })
}

/// Whether mapping moves any bytes depends on the device, so none are counted.
const fn map(event: u8) -> Function {
    let (name, bytes, blocking) = (Some(MAP), Bytes::None, Some(2));
    Function::Enqueue(Command { name, bytes, blocking, event, returns_pointer: true })
}

const MAP: &str = "[map]";
const UNMAP: &str = "[unmap]";

static FUNCTIONS: [(&CStr, Function); 27] = [
    (c"clCreateCommandQueue", Function::CreateQueue),
    (c"clCreateCommandQueueWithProperties", Function::CreateQueueFromList),
    (c"clFinish", Function::Wait),
    (c"clWaitForEvents", Function::Wait),
    (super::MARK, kernel(8)),
    (c"clEnqueueTask", kernel(4)),
    (c"clEnqueueWriteBuffer", command(TO_DEVICE, Bytes::Size(4), Some(2), 8)),
    (c"clEnqueueWriteBufferRect", command(TO_DEVICE, Bytes::Region(5), Some(2), 13)),
    (c"clEnqueueWriteImage", command(TO_DEVICE, Bytes::Pixels(4, 1), Some(2), 10)),
    (c"clEnqueueReadBuffer", command(FROM_DEVICE, Bytes::Size(4), Some(2), 8)),
    (c"clEnqueueReadBufferRect", command(FROM_DEVICE, Bytes::Region(5), Some(2), 13)),
    (c"clEnqueueReadImage", command(FROM_DEVICE, Bytes::Pixels(4, 1), Some(2), 10)),
    (c"clEnqueueCopyBuffer", command(WITHIN_DEVICE, Bytes::Size(5), None, 8)),
    (c"clEnqueueCopyBufferRect", command(WITHIN_DEVICE, Bytes::Region(5), None, 12)),
    (c"clEnqueueCopyImage", command(WITHIN_DEVICE, Bytes::Pixels(5, 1), None, 8)),
    (c"clEnqueueCopyImageToBuffer", command(WITHIN_DEVICE, Bytes::Pixels(4, 1), None, 8)),
    (c"clEnqueueCopyBufferToImage", command(WITHIN_DEVICE, Bytes::Pixels(5, 2), None, 8)),
    (c"clEnqueueSVMMemcpy", command(OTHER_COPY, Bytes::Size(4), Some(1), 7)),
    (c"clEnqueueFillBuffer", command(FILL, Bytes::None, None, 8)),
    (c"clEnqueueFillImage", command(FILL, Bytes::None, None, 7)),
    (c"clEnqueueSVMMemFill", command(FILL, Bytes::None, None, 7)),
    (c"clEnqueueMapBuffer", map(8)),
    (c"clEnqueueMapImage", map(10)),
    (c"clEnqueueSVMMap", command(MAP, Bytes::None, Some(1), 7)),
    (c"clEnqueueUnmapMemObject", command(UNMAP, Bytes::None, None, 5)),
    (c"clEnqueueSVMUnmap", command(UNMAP, Bytes::None, None, 4)),
    (c"clEnqueueMigrateMemObjects", command("[migrate]", Bytes::None, None, 6)),
];

pub fn named(name: &CStr) -> Option<&'static Function> {
    let rows = name.to_bytes().starts_with(b"cl").then_some(&FUNCTIONS)?;
    rows.iter().find(|(known, _)| *known == name).map(|(_, function)| function)
}
