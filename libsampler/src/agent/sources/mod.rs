//! A source is one folder here, and one name in [`All`]. It declares its metrics, and records values
//! from the signal handler or from the wrappers that it installs. No source knows another.

mod clock;
pub mod handler;
mod mpi;
mod openmp;
mod perf;
mod source;

pub use source::{Change, Source};

/// Perf events come before the clock, so that they do not count the work of its sample.
pub type All = (perf::Perf, (clock::Clock, (openmp::OpenMp, mpi::Mpi)));
