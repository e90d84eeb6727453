//! What the agent tells the collector about a Python interpreter and its functions.

use super::{Span, plain};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// A packed `unwind::python::Interpreter`.
#[repr(C)]
pub struct InterpreterRecord {
    /// Written last. It is 0 while the process has none.
    pub small: AtomicU32,
    pub words: [AtomicU64; 6],
}

/// A copy of a code object, which may be freed long before the collector looks.
#[repr(C)]
pub struct CodeRecord {
    pub first_line: AtomicU32,
    /// The bytes of each character, in the name and in the file's.
    pub widths: [AtomicU32; 2],
    /// The name, the file's, and the table of lines.
    pub texts: [Span; 3],
}
plain!(CodeRecord);
