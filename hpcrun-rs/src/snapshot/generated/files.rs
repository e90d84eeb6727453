//! Finds a process's files of names. Anyone can put a file in `/tmp`, so each is checked first.

use crate::outside::Mapping;
use crate::procfs;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Take};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// The process waits at its exit while its files are read.
pub const MOST_BYTES: u64 = 256 << 20;
/// File systems keep coarse times.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Jitdump,
    PerfMap,
}

/// Some may not exist.
pub fn candidates(pid: u32) -> Vec<(Format, PathBuf)> {
    let process = PathBuf::from(format!("/proc/{pid}"));
    let status = procfs::read_bytes(format_args!("{pid}"), "status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    // In a container, the process knows itself by another number and has its own `/tmp`.
    let own =
        status.lines().find_map(|line| line.strip_prefix("NSpid:")?.split_whitespace().last());
    let own = own.and_then(|number| number.parse().ok()).unwrap_or(pid);
    let (map, dump) = (format!("perf-{own}.map"), format!("jit-{own}.dump"));
    let inode = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    let theirs = process.join("root/tmp");
    let is_ours = inode(&theirs).is_none_or(|it| Some(it) == inode(Path::new("/tmp")));
    let tmp = if is_ours { PathBuf::from("/tmp") } else { theirs };

    // A runtime maps its jitdump so that tools can find it, and unmaps it when it ends.
    let maps = procfs::read_bytes(format_args!("{pid}"), "maps").unwrap_or_default();
    let mapped =
        Mapping::all_executable(&maps).map(|it| PathBuf::from(OsStr::from_bytes(&it.path)));
    let mut dumps = Vec::from_iter(mapped.filter(|path| path.ends_with(&dump)));
    if dumps.is_empty() {
        let usual = fs::read_link(process.join("cwd")).into_iter().chain([tmp.clone()]);
        let usual = usual.chain(llvm_folders(pid)).map(|folder| folder.join(&dump));
        dumps.extend(usual.filter(|path| path.symlink_metadata().is_ok()));
    }
    let dumps = dumps.into_iter().map(|path| (Format::Jitdump, path));
    dumps.chain([(Format::PerfMap, tmp.join(map))]).collect()
}

/// LLVM makes one for each process, if it is asked to.
fn llvm_folders(pid: u32) -> Vec<PathBuf> {
    let environment = procfs::read_bytes(format_args!("{pid}"), "environ").unwrap_or_default();
    let variable =
        |name: &[u8]| environment.split(|&byte| byte == 0).find_map(|it| it.strip_prefix(name));
    let is_asked = variable(b"ENABLE_JITPROFILING=");
    let home = is_asked.and(variable(b"JITDUMPDIR=").or(variable(b"HOME=")));
    let entries =
        home.and_then(|it| Path::new(OsStr::from_bytes(it)).join(".debug/jit").read_dir().ok());
    entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// `None` if the process has written no such file. An error is a sentence for the report.
pub fn open(path: &Path, start_unix_ns: u64) -> Result<Option<Take<File>>, String> {
    let is_own = |it: &fs::Metadata| it.is_file() && it.uid() == nix::unistd::geteuid().as_raw();
    let refusal = || {
        let why = "is not a plain file of your own, so generated code is not named from it";
        format!("{} {why}", path.display())
    };
    let Ok(seen) = path.symlink_metadata() else { return Ok(None) };
    // One that is older was left by another process with this number.
    let start = UNIX_EPOCH + Duration::from_nanos(start_unix_ns);
    if seen.modified().is_ok_and(|modified| modified + CLOCK_SLACK < start) {
        return Ok(None);
    }
    // It may be replaced between the look and the opening.
    let open =
        || File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let file = is_own(&seen).then(open).and_then(Result::ok).ok_or_else(refusal)?;
    let status = file.metadata().ok().filter(is_own).ok_or_else(refusal)?;
    Ok(Some(file.take(status.len().min(MOST_BYTES))))
}
