//! The least resource limits under which the agent is loaded. Each is several times what it takes
//! at its start, so that the program keeps nearly all.

pub const ADDRESS_SPACE: u64 = 32 << 20;
pub const DATA: u64 = 16 << 20;
pub const STACK: u64 = 256 << 10;
