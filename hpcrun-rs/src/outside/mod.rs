//! Samples threads from outside their process, and unwinds them.
//!
//! That serves where the agent cannot: in a static executable (`static_program`), and in a thread
//! that is blocked or inside the kernel, which a signal would disturb (`snapshot::watch`).

mod address_space;
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod arch;
mod binary;
mod blocked;
mod memory;
pub mod python;
mod record;
mod ring;
mod unwinder;

pub use address_space::{AddressSpace, Binaries, Mapping, Origin};
pub use blocked::{Blocked, Task};
pub use libsampler::unwind::Memory;
pub use memory::LiveMemory;
pub use record::{Content, Record, Sample};
pub use ring::Ring;
