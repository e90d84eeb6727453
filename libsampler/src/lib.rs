//! The agent that `hpcrun-rs` preloads, and the profile format that it and `hpcprof-rs` share.
//!
//! This crate is an internal part of those two programs and has no stable Rust API. The stable
//! interfaces are the command lines and the file formats.

#![no_std]

#[cfg(any(feature = "format", test))]
extern crate std;

#[cfg(agent)]
mod agent;
#[cfg(any(agent, test))]
mod bpf;
#[doc(hidden)]
pub mod cycles;
#[doc(hidden)]
pub mod event;
#[doc(hidden)]
pub mod file_names;
#[doc(hidden)]
pub mod frame;
#[cfg(feature = "functions")]
#[doc(hidden)]
pub mod functions;
#[doc(hidden)]
pub mod kernel;
#[doc(hidden)]
pub mod launchers;
#[doc(hidden)]
pub mod metric;
#[cfg(feature = "format")]
#[doc(hidden)]
pub mod profile;
#[doc(hidden)]
pub mod room;
#[doc(hidden)]
pub mod settings;
#[doc(hidden)]
pub mod shared;
#[doc(hidden)]
pub mod tuning;
pub mod unwind;
