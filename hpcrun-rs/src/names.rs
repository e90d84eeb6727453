//! Names that a job's processes agree on without talking.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

/// Launchers' keys can hold secrets, so only digests of them are shown or stored.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// A collector cannot watch processes of another pid namespace, so each container gets its own.
pub fn socket(job_key: &str, output: &Path) -> String {
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok();
    format!("hpcrun-rs-{}", digest((job_key, output, namespace, nix::unistd::geteuid().as_raw())))
}
