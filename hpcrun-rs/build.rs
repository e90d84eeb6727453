//! Builds the agent as a shared object, for hpcrun-rs to embed: `cargo install` installs none.

use std::env;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::process::Command;

/// The agent runs in a signal handler, so it is optimised even in a debug build. Its symbols stay,
/// so that reports can name its frames.
const PROFILE: [(&str, &str); 8] = [
    ("OPT_LEVEL", "3"),
    ("PANIC", "abort"),
    ("LTO", "fat"),
    ("CODEGEN_UNITS", "1"),
    ("DEBUG", "false"),
    ("STRIP", "debuginfo"),
    ("DEBUG_ASSERTIONS", "false"),
    ("OVERFLOW_CHECKS", "false"),
];

/// Linters and instrumentation that are meant for the outer build.
const OUTER_ONLY: [&str; 5] = [
    "RUSTC_WRAPPER",
    "RUSTC_WORKSPACE_WRAPPER",
    "CLIPPY_ARGS",
    "RUSTFLAGS",
    "CARGO_BUILD_BUILD_DIR",
];

fn main() {
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    let source = PathBuf::from(variable("DEP_SAMPLER_SOURCE"));
    let (target, folder) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")).join("agent"));
    for watched in ["src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", source.join(watched).display());
    }

    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["rustc", "--release", "--lib", "--crate-type", "cdylib"]);
    cargo.args(["--no-default-features", "--features", "agent"]);
    cargo.arg("--manifest-path").arg(source.join("Cargo.toml"));
    cargo.arg("--target").arg(&target).arg("--target-dir").arg(&folder);
    // Lazy binding would enter the loader from the signal handler.
    cargo.args(["--", "-Clink-arg=-Wl,-z,now"]);
    // Tables and vector constants lie in another page than their code, and a sample finds every page cold.
    cargo.args(["-Cjump-tables=no", "-Cno-vectorize-slp"]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        cargo.arg(format!("-Clinker={linker}"));
    }
    cargo.envs(PROFILE.map(|(key, value)| (format!("CARGO_PROFILE_RELEASE_{key}"), value)));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "");
    for name in OUTER_ONLY {
        cargo.env_remove(name);
    }
    assert!(cargo.status().expect("cargo runs").success(), "the agent did not build");

    let agent = folder.join(target).join("release/liblibsampler.so");
    let mut hash = DefaultHasher::new();
    hash.write(&std::fs::read(&agent).expect("cargo wrote the agent"));
    println!("cargo::rustc-env=AGENT_PATH={}", agent.display());
    println!("cargo::rustc-env=AGENT_HASH={:016x}", hash.finish());
}
