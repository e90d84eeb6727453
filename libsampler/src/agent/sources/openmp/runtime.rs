//! Recognises the runtimes whose calling conventions are known.

use crate::agent::loader::redirect::{Object, Scope};
use crate::agent::system::process;
use core::ffi::CStr;

/// Both define it.
pub const MARK: &CStr = c"GOMP_parallel";

#[derive(PartialEq)]
pub enum Runtime {
    Gnu,
    /// Also Intel's, which has the same source.
    Llvm,
}

impl Runtime {
    /// Tools and stubs define the same entry points, but not these.
    pub fn of(object: Object) -> Option<Self> {
        object.lookup(MARK)?;
        let llvm = object.lookup(c"kmp_set_disp_num_buffers").map(|_| Self::Llvm);
        llvm.or_else(|| object.lookup(c"GOMP_PLUGIN_fatal").map(|_| Self::Gnu))
    }
}

/// Whether the runtime in this scope will offer itself to an OMPT tool. A tool tells constructs
/// apart by their return addresses, which would all lie in our wrappers.
pub fn serves_tool(scope: Scope) -> bool {
    let variable = |name: &[u8]| {
        process::environment().find_map(|entry| entry.strip_prefix(name)?.strip_suffix(b"\0"))
    };
    let is_tool = |object: &Object| {
        object.lookup(c"ompt_start_tool").is_some() && object.lookup(MARK).is_none()
    };
    scope.find(MARK).and_then(|found| Runtime::of(found.object)) == Some(Runtime::Llvm)
        && !variable(b"OMP_TOOL=").is_some_and(|value| value.eq_ignore_ascii_case(b"disabled"))
        && (variable(b"OMP_TOOL_LIBRARIES=").is_some_and(|list| !list.is_empty())
            || scope.lists().flatten().any(is_tool))
}
