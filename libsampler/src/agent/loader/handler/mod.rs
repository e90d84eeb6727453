//! What a sample needs to know of the loaded code.

pub mod code_map;
