pub mod glibc;
pub mod handler;
pub mod machine;
pub mod process;
pub mod recovery;
pub mod signals;
pub mod text;

mod calls;

pub use calls::*;
pub(crate) use handler::syscall;
pub use handler::{CALLS, NS_PER_SECOND, Result, copy_of, tid, timespec, usage};
