//! Other tools' formats, one to a file or folder.

pub mod csv;
pub mod firefox;
pub mod folded;
pub mod hpctoolkit;
mod keys;
pub mod perfetto;
pub mod pprof;
mod propagation;
