//! What is known of job launchers: which programs they are, how they tell a process its rank and
//! job, and how they pass on `LD_PRELOAD`.

pub mod conventions;
pub mod preload;
pub mod programs;

pub use conventions::describes_job;
