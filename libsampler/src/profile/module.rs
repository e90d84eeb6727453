//! An executable or library that some frame refers to.

pub use crate::shared::ModuleRole;
use serde::{Deserialize, Serialize};
use std::{string::String, vec::Vec};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    pub path: Vec<u8>,
    pub role: ModuleRole,
    pub identity: Identity,
    /// The functions that were sampled, so that their names outlast the file.
    pub symbols: Vec<Symbol>,
}

/// How to tell that a file is still the one that ran.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Identity {
    BuildId(Vec<u8>),
    File { size: u64, modified_unix_ns: u64 },
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Symbol {
    pub address: u64,
    pub size: u64,
    /// As in the symbol table, so still mangled.
    pub name: String,
}
