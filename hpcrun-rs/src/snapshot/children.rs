//! Finds the programs that a process started and that took no agent, and the CPU time they used.
//!
//! The agent logs each program that is started, and its file tells whether it can take an agent.
//! The time is the kernel's count for the process's children, less that of the profiled ones.

use crate::job::is_launcher;
use crate::preload::obstacle;
use libsampler::shared::{Header, KEEPS_AGENT, LOSES_AGENT};
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Acquire;

const MOST_NAMED: usize = 8;
/// A profiled child goes on using CPU time after its agent's last reading, mostly to free memory.
const EXIT_COST_NS: u64 = 500_000;
const BYTES_FREED_PER_NS: u64 = 4;
/// With no program to blame, a gap must be too large to come from errors in those two.
const NOTABLE_NS: u64 = 100_000_000;
const NOTABLE_DIVISOR: u64 = 10;

const NO_VARIABLES: &str = "was started without LD_PRELOAD and HPCRUN_RS_SETTINGS";
const UNKNOWN_CAUSE: &str = "did not load the agent";

/// One process's account of its descendants. It passes from image to image at `exec`.
#[derive(Default)]
pub struct Children {
    /// Why each program was not profiled, in words that follow "it".
    unprofiled: BTreeMap<PathBuf, String>,
    /// Programs whose files were gone before they could be examined.
    vanished: Vec<PathBuf>,
    /// A launcher is left unprofiled on purpose, but its CPU time is in the kernel's count.
    started_launcher: bool,
    /// The kernel's count before the first profiled image, and when last seen.
    kernel_before_ns: u64,
    kernel_seen_ns: u64,
    /// What needs no mention here: it is in a profile, or a descendant has reported it.
    accounted_ns: u64,
    /// The CPU time of profiled processes that may or may not have been descendants.
    stray_ns: u64,
    /// The process's own CPU time in its profiled images that have ended.
    own_ns: u64,
    /// What it used after `exec` of a program with no agent, when last seen.
    pub successor_ns: u64,
    examined: HashSet<Vec<u8>>,
}

impl Children {
    pub fn new(header: &Header) -> Self {
        Self { kernel_before_ns: header.children_cpu_at_start_ns.load(Acquire), ..Self::default() }
    }

    /// Examines the programs that are new in the agent's log.
    pub fn read(&mut self, header: &Header) {
        if self.own_ns == 0 {
            // The agent stores it a little after its hello.
            self.kernel_before_ns = header.children_cpu_at_start_ns.load(Acquire);
        }
        self.observe(header.children_cpu_at_end_ns.load(Acquire));
        let log: Vec<u8> = header.started.bytes().collect();
        for entry in log.split(|&byte| byte == 0) {
            if let [fate @ (KEEPS_AGENT | LOSES_AGENT), path @ ..] = entry
                && self.examined.insert(entry.into())
            {
                self.examine(Path::new(OsStr::from_bytes(path)).components().collect(), *fate);
            }
        }
    }

    fn examine(&mut self, program: PathBuf, fate: u8) {
        let of_interpreter = || {
            let interpreter = interpreter(&program)?;
            Some(format!("is run by {interpreter:?}, which {}", obstacle(&interpreter)?))
        };
        if is_launcher(&program) {
            self.started_launcher = true;
        } else if let Some(reason) = (obstacle(&program).map(|it| it.to_string()))
            .or_else(|| (fate == LOSES_AGENT).then(|| NO_VARIABLES.into()))
            .or_else(of_interpreter)
        {
            self.unprofiled.insert(program, reason);
        } else if !program.exists() {
            self.vanished.push(program);
        }
    }

    /// Takes the kernel's present count of the children's CPU time.
    pub fn observe(&mut self, kernel_ns: u64) {
        self.kernel_seen_ns = self.kernel_seen_ns.max(kernel_ns);
    }

    /// For a program that replaced the process and never said hello.
    pub fn add_silent_successor(&mut self, program: PathBuf) {
        if self.unprofiled.is_empty() {
            self.unprofiled.insert(program, UNKNOWN_CAUSE.into());
        }
    }

    /// The next image is profiled, and counts whatever ran between the two as its start-up.
    pub fn end_image(&mut self, cpu_ns: u64) {
        (self.own_ns, self.successor_ns) = (self.own_ns.saturating_add(cpu_ns), 0);
    }

    pub fn end_process(&mut self, cpu_ns: u64, peak_memory_bytes: u64) {
        let exit_ns = EXIT_COST_NS + peak_memory_bytes / BYTES_FREED_PER_NS;
        self.own_ns = self.own_ns.saturating_add(cpu_ns).saturating_add(exit_ns);
    }

    /// Takes over the account of a descendant that has ended, so that one note covers them all.
    pub fn absorb(&mut self, child: Self) {
        self.add_accounted(child.own_ns.saturating_add(child.accounted_ns));
        self.started_launcher |= child.started_launcher;
        self.unprofiled.extend(child.unprofiled);
        self.vanished.extend(child.vanished);
        self.vanished.truncate(MOST_NAMED);
    }

    /// All the CPU time that the process's parent will be charged with for it.
    pub fn total_ns(&self) -> u64 {
        let descendants_ns = self.kernel_ns().max(self.accounted_ns);
        self.own_ns.saturating_add(self.successor_ns).saturating_add(descendants_ns)
    }

    pub fn add_accounted(&mut self, cpu_ns: u64) {
        self.accounted_ns = self.accounted_ns.saturating_add(cpu_ns);
    }

    pub fn add_stray(&mut self, cpu_ns: u64) {
        self.stray_ns = self.stray_ns.saturating_add(cpu_ns);
    }

    fn kernel_ns(&self) -> u64 {
        self.kernel_seen_ns.saturating_sub(self.kernel_before_ns)
    }

    /// `expects_all` says whether every child that was waited for should be accounted for by now.
    /// `digits` is the precision of the time.
    pub fn notes(&self, expects_all: bool, digits: i32) -> Vec<String> {
        let gap_ns =
            self.kernel_ns().saturating_sub(self.accounted_ns.saturating_add(self.stray_ns));
        let missing_ns = gap_ns.saturating_add(self.successor_ns);
        let seconds = rounded_seconds(missing_ns, digits);
        if self.unprofiled.is_empty() {
            let is_notable = gap_ns > NOTABLE_NS.max(self.total_ns() / NOTABLE_DIVISOR);
            if !is_notable || !expects_all || self.started_launcher {
                return Vec::new();
            }
            let suspects = self.vanished.iter().take(MOST_NAMED).map(|program| {
                format!("{program:?} may have taken no agent; it was removed too soon to tell")
            });
            let gap = format!(
                "About {seconds} s of CPU time is missing: child processes that were not profiled \
                 used it"
            );
            return suspects.chain([gap]).collect();
        }
        let named = self.unprofiled.iter().take(MOST_NAMED);
        let mut notes: Vec<_> = named
            .map(|(program, reason)| format!("{program:?} was not profiled: it {reason}"))
            .collect();
        if let more @ 1.. = self.unprofiled.len().saturating_sub(MOST_NAMED) {
            notes.push(format!("{more} more programs were not profiled"));
        }
        let amount = match (missing_ns, self.successor_ns, self.started_launcher) {
            (0, ..) => "An unknown amount".into(),
            (_, 1.., _) => format!("At least {seconds} s"),
            (.., true) => format!("Up to {seconds} s"),
            _ => format!("About {seconds} s"),
        };
        notes.push(format!(
            "{amount} of CPU time is missing: programs that were not profiled used it"
        ));
        notes
    }
}

/// The program that a script's first line names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    // Opening a device or a pipe could have effects, or hang.
    let len =
        std::fs::File::open(script.is_file().then_some(script)?).ok()?.read(&mut start).ok()?;
    let line = start[..len].strip_prefix(b"#!")?.trim_ascii_start();
    Some(OsStr::from_bytes(line.split(u8::is_ascii_whitespace).next()?).into())
}

fn rounded_seconds(ns: u64, digits: i32) -> f64 {
    let step = 10_f64.powi(ns.max(1).ilog10() as i32 + 1 - digits);
    (ns as f64 / step).round() * step / 1e9
}
