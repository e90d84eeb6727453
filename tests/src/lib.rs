//! What scenarios need to compile a program, run it under the profiler and read the result.
//!
//! They drive the release build, because that is what users run; the first scenario builds it.

mod command;
pub mod gpus;
mod interpreters;
pub mod live;
mod made_up;
mod records;
mod stacks;
mod unprivileged;

pub use command::{Outcome, Run, Running};
pub use interpreters::{installed, pythons};
pub use made_up::{file_of, framed, made_up_rank};
pub use records::{eventually, processes, records, total};
pub use stacks::Stacks;
pub use unprivileged::{is_root, kernel_is_hidden};

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A file in `tests/programs`.
pub fn source(name: &str) -> PathBuf {
    repository().join("tests/programs").join(name)
}

/// The words that run Debian's LAMMPS for a few seconds.
pub fn lammps() -> Vec<String> {
    let input = source("bench/in.lj");
    ["lmp", "-in", input.to_str().unwrap(), "-log", "none", "-screen", "none"]
        .map(String::from)
        .into()
}

/// A command line for each report, comparison, page and export of hpcprof-rs, with `DIR` as input.
pub fn every_command() -> Vec<String> {
    let views = ["top-down", "bottom-up", "flat", "libraries", "communication", "files", "ranks"]
        .map(|view| format!("report DIR --view {view}"));
    let exports = ["folded", "pprof", "firefox", "perfetto", "hpctoolkit", "csv"]
        .map(|it| format!("export DIR --format {it} -o {it}"));
    let others =
        ["DIR", "DIR --json", "diff --base DIR --new DIR", "html DIR -o page", "merge DIR -o db"];
    views.into_iter().chain(exports).chain(others.map(String::from)).collect()
}

/// A folder that a script in `tests/platforms` has filled: with both programs, with compilers in
/// `bin`, and with `run`, which runs what they make.
fn platform() -> Option<PathBuf> {
    std::env::var_os("SCENARIOS_PLATFORM").map(PathBuf::from)
}

static BINARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(platform) = platform() {
        return platform;
    }
    let target = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned();
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--release", "--target-dir"]).arg(&target);
    // Build scripts that watch these would otherwise run again after a plain `cargo build`.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            build.env_remove(name);
        }
    }
    assert!(build.current_dir(repository()).status().unwrap().success(), "the build failed");
    target.join("release")
});

pub fn hpcrun_path() -> PathBuf {
    BINARIES.join("hpcrun-rs")
}

pub fn hpcprof_path() -> PathBuf {
    BINARIES.join("hpcprof-rs")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mpi {
    Open,
    Mpich,
}

impl Mpi {
    /// Debian's name for this MPI's `mpicc`, `mpif90` or `mpirun`.
    pub fn tool(self, name: &str) -> String {
        format!("{name}.{}", if self == Self::Open { "openmpi" } else { "mpich" })
    }

    /// The words that start so many ranks on loopback.
    pub fn launcher(self, ranks: u32) -> Vec<String> {
        let flags =
            if self == Self::Open { "--oversubscribe" } else { "-hosts 127.0.0.1 -iface lo" };
        let line = format!("{} {flags} -np {ranks}", self.tool("mpirun"));
        line.split(' ').map(String::from).collect()
    }
}

/// Launchers for the nodes of `run/cluster.sh`.
pub const OPEN_MPI_ON_NODES: &str = "mpirun.openmpi --mca plm_rsh_agent $PWD/remote-shell \
    --mca plm_rsh_no_tree_spawn 1 --mca btl self,tcp --host 10.77.0.2,10.77.0.3";
pub const MPICH_ON_NODES: &str = "mpirun.mpich -launcher ssh -launcher-exec $PWD/remote-shell \
    -iface fabric -genv UCX_TLS self,tcp -hosts 10.77.0.2,10.77.0.3";

/// A scenario's own folder, in which all its commands run.
pub struct Scratch {
    folder: tempfile::TempDir,
    names: AtomicU32,
}

impl Default for Scratch {
    fn default() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), names: AtomicU32::new(0) }
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A path that nothing has yet.
    pub fn new_path(&self, stem: &str) -> PathBuf {
        self.path().join(format!("{stem}{}", self.names.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Run {
        let run = Run::new(program.as_ref(), self.path());
        let Some(platform) = platform() else { return run };
        run.env("PATH", format!("{}/bin:{}", platform.display(), std::env::var("PATH").unwrap()))
    }

    /// A program that a scenario has compiled, without the profiler.
    pub fn unprofiled(&self, program: &Path) -> Run {
        match platform() {
            Some(platform) => self.command(platform.join("run")).arg(program),
            None => self.command(program),
        }
    }

    pub fn hpcrun(&self) -> Run {
        self.command(hpcrun_path())
    }

    pub fn hpcprof(&self) -> Run {
        self.command(hpcprof_path())
    }

    /// The library that hpcrun-rs preloads.
    pub fn agent(&self) -> PathBuf {
        self.hpcrun().args(["printenv", "LD_PRELOAD"]).succeed().stdout.trim().into()
    }

    /// Compiles a file of `tests/programs`, optimised but with every call left a call.
    pub fn compile(&self, compiler: &str, name: &str, flags: &[&str]) -> PathBuf {
        let binary = self.new_path(&Path::new(name).file_stem().unwrap().to_string_lossy());
        let usual = ["-O2", "-g", "-fno-optimize-sibling-calls", "-pthread", "-o"];
        self.command(compiler).args(usual).arg(&binary).arg(source(name)).args(flags).succeed();
        binary
    }

    /// Runs hpcrun-rs with these flags and command, which must succeed. Returns the profile.
    pub fn profile(&self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> PathBuf {
        let profile = self.new_path("profile");
        self.hpcrun().arg("-o").arg(&profile).args(words).succeed();
        profile
    }

    pub fn report(&self, profile: &Path) -> serde_json::Value {
        self.hpcprof().arg("report").arg(profile).arg("--json").succeed().json()
    }

    pub fn folded(&self, profile: &Path, flags: &[&str]) -> Stacks {
        let export = self.hpcprof().arg("export").arg(profile).args(["--format", "folded"]);
        Stacks::parse(&export.args(flags).succeed().stdout)
    }
}
