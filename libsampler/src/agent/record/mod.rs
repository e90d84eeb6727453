mod allowance;
mod aside;
pub mod collector;
mod declare;
pub mod handler;
pub mod modules;
pub mod start_stop;
pub mod store;
mod strata;
pub mod threads;

pub use allowance::{Allowance, Funds};
pub use aside::with_recorder_aside;
pub use declare::{declare, declare_with, name, note_about};
pub use handler::{Counter, Metric, PerThread, Recorder, Site, Thread};
pub use strata::{Choice, Strata};
pub use threads::with_recorder;
