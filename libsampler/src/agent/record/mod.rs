pub mod collector;
mod declare;
pub mod handler;
pub mod modules;
pub mod store;
pub mod switch;
pub mod threads;

pub use declare::{declare, declare_with, name, note_about};
pub use handler::{Counter, Metric, PerThread, Recorder, Site, Thread};
pub use threads::with_recorder;
