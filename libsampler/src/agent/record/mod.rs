pub mod collector;
mod declare;
pub mod handler;
pub mod modules;
pub mod start_stop;
pub mod store;
pub mod threads;

pub use declare::{declare, declare_with, name, note_about};
pub use handler::{Counter, Metric, PerThread, Recorder, Site, Thread};
pub use threads::with_recorder;
