//! The interpreters that `tests/install-interpreters` has installed.

use crate::repository;
use std::path::PathBuf;

pub fn installed(name: &str, program: &str) -> PathBuf {
    let path = repository().join("target/interpreters").join(name).join("bin").join(program);
    assert!(path.exists(), "run tests/install-interpreters {name}");
    path
}

/// Debian's, and those that `PYTHONS` names: by default the oldest, the newest, and 3.12,
/// whose build unlinks a generator early.
pub fn pythons() -> Vec<PathBuf> {
    let names = std::env::var("PYTHONS").unwrap_or("3.9 3.12 3.14 3.14t".into());
    let others = names.split_whitespace().map(|name| installed(name, "python"));
    [PathBuf::from("/usr/bin/python3")].into_iter().chain(others).collect()
}
