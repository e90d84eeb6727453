//! What the kernel tells of a live process and its threads. Everything is `None` once it is gone.

mod kept;

pub use kept::text;
use libsampler::profile::Usage;
use libsampler::shared::parse_kernel_counts;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};
use std::sync::LazyLock;

/// `USER_HZ` is 100 on every architecture that we run on.
const TICK_NS: u64 = 10_000_000;

pub fn read_bytes(task: impl Display, file: &str) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(2048);
    // Through `take`, no system calls are spent on asking for a size that `/proc` does not tell.
    let file = std::fs::File::open(format!("/proc/{task}/{file}"))?;
    file.take(u64::MAX).read_to_end(&mut bytes).map(|_| bytes)
}

/// Thread names need not be UTF-8.
fn read(task: impl Display, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&read_bytes(task, file).ok()?).into_owned())
}

fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

pub struct Stat {
    pub parent: u32,
    /// With the pid, this identifies a process.
    pub start_ticks: u64,
    /// A main thread that left early is a zombie too, so this needs the others to be gone.
    pub ended: bool,
    children_cpu_ns: u64,
    /// Whether it has waited for any. The briefest child takes some page faults.
    had_children: bool,
    name: String,
    minor_faults: u64,
    major_faults: u64,
    user_ns: u64,
    kernel_ns: u64,
}

impl Stat {
    pub fn of(task: impl Display) -> Option<Self> {
        Self::parse(&read(task, "stat")?)
    }

    fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        // As proc(5) numbers them.
        let number = |position: usize| fields.get(position - 3)?.parse::<u64>().ok();
        Some(Self {
            parent: number(4)? as u32,
            start_ticks: number(22)?,
            ended: rest.starts_with(['Z', 'X']) && number(20)? <= 1,
            children_cpu_ns: (number(16)? + number(17)?) * TICK_NS,
            had_children: number(11)? != 0,
            name: name.to_owned(),
            minor_faults: number(10)?,
            major_faults: number(12)?,
            user_ns: number(14)? * TICK_NS,
            kernel_ns: number(15)? * TICK_NS,
        })
    }
}

/// The scheduler's account of a thread. It is exact while the thread is blocked, and changes
/// whenever the thread gets a CPU.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Schedule {
    pub cpu_ns: u64,
    pub descheduled_ns: u64,
    pub turns: u64,
}

impl Schedule {
    /// Kernels built without scheduler statistics have no such file, or zeros in it.
    pub fn of(pid: u32, tid: u32) -> Option<Self> {
        let text = text(pid, tid, "schedstat").ok()?;
        let mut words = text.split_whitespace();
        let mut number = || words.next()?.parse().ok();
        Some(Self { cpu_ns: number()?, descheduled_ns: number()?, turns: number()? })
            .filter(|it| it.cpu_ns != 0)
    }

    /// Supposes that the thread waited for its later CPU time as it had for this.
    pub fn descheduled_at(self, cpu_ns: u64) -> u64 {
        (self.descheduled_ns as f64 * (cpu_ns as f64 / self.cpu_ns as f64).max(1.0)) as u64
    }

    /// The time in which it was not blocked.
    pub fn awake_ns(self) -> u64 {
        self.cpu_ns.saturating_add(self.descheduled_ns)
    }
}

#[derive(Clone, Default)]
pub struct Task {
    pub name: String,
    pub usage: Usage,
    pub affinity: Vec<(u32, u32)>,
    pub process: Totals,
}

/// What the files of any of its threads tell of a process.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub peak_memory_bytes: Option<u64>,
    /// That of the children that it has waited for.
    pub children_cpu_ns: u64,
    pub had_children: bool,
}

impl Task {
    pub fn of(pid: u32, tid: u32, schedule: Option<Schedule>) -> Option<Self> {
        let stat = Stat::parse(&text(pid, tid, "stat").ok()?)?;
        let status = text(pid, tid, "status").ok()?;
        let usage = Usage {
            cpu_ns: schedule.map_or(stat.user_ns + stat.kernel_ns, |it| it.cpu_ns),
            kernel_ns: stat.kernel_ns,
            minor_faults: stat.minor_faults,
            major_faults: stat.major_faults,
            voluntary_switches: field(&status, "voluntary_ctxt_switches")?.parse().ok()?,
            involuntary_switches: field(&status, "nonvoluntary_ctxt_switches")?.parse().ok()?,
            descheduled_ns: schedule.map(|it| it.descheduled_ns),
        };
        Some(Self {
            process: Totals {
                peak_memory_bytes: size_in(&status, "VmHWM"),
                children_cpu_ns: stat.children_cpu_ns,
                had_children: stat.had_children,
            },
            name: stat.name,
            usage,
            affinity: ranges(field(&status, "Cpus_allowed_list")?),
        })
    }
}

/// The bytes that a process has read and written, with those of the children that it has waited for.
pub fn io_bytes(pid: u32) -> Option<[u64; 2]> {
    parse_kernel_counts(text(pid, pid, "../../io").ok()?.as_bytes())
}

/// The same of its living threads alone.
pub fn threads_io_bytes(pid: u32) -> Option<[u64; 2]> {
    let of = |task: &dyn Display| parse_kernel_counts(&read_bytes(task, "io").ok()?);
    let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let each = tasks.filter_map(|it| of(&format_args!("{pid}/task/{}", it.file_name().display())));
    each.reduce(|sum, more| [sum[0] + more[0], sum[1] + more[1]])
}

pub fn resident_kibibytes(pid: u32) -> Option<u64> {
    let pages: u64 = text(pid, pid, "statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).ok()??;
    Some(pages * page as u64 / 1024).filter(|&size| size != 0)
}

/// The first processor's name, or on AArch64 its maker's and its own number.
pub fn cpu_model() -> String {
    let lines = std::fs::File::open("/proc/cpuinfo").map(|file| BufReader::new(file).lines());
    let first = lines.into_iter().flatten().map_while(Result::ok).take_while(|it| !it.is_empty());
    let part = |line: String| match line.split_once(':').map(|it| (it.0.trim(), it.1.trim()))? {
        ("model name", name) => Some(name.to_owned()),
        (key @ ("CPU implementer" | "CPU part"), number) => Some(format!("{key} {number}")),
        _ => None,
    };
    Vec::from_iter(first.filter_map(part)).join(", ")
}

/// One of the sizes in a process's `status`.
pub fn size_bytes(process: impl Display, name: &str) -> Option<u64> {
    size_in(&read(process, "status")?, name)
}

fn size_in(status: &str, name: &str) -> Option<u64> {
    Some(field(status, name)?.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

pub fn cpu_ns(pid: u32) -> Option<u64> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid as i32)).ok()?;
    Some(std::time::Duration::from(clock.now().ok()?).as_nanos() as u64)
}

/// The NUMA nodes that have any of these CPUs.
pub fn numa_nodes(cpus: &[(u32, u32)]) -> Vec<u32> {
    type Ranges = Vec<(u32, u32)>;
    static NODES: LazyLock<Vec<(u32, Ranges)>> = LazyLock::new(|| {
        let list = |file: &str| {
            ranges(
                &std::fs::read_to_string(format!("/sys/devices/system/node/{file}"))
                    .unwrap_or_default(),
            )
        };
        let online = list("online").into_iter().flat_map(|(first, last)| first..=last);
        online.map(|node| (node, list(&format!("node{node}/cpulist")))).collect()
    });
    let allowed =
        |&(first, last): &(u32, u32)| cpus.iter().any(|cpus| cpus.0 <= last && first <= cpus.1);
    NODES.iter().filter(|(_, own)| own.iter().any(allowed)).map(|(node, _)| *node).collect()
}

/// Parses the kernel's `0-3,8`.
fn ranges(list: &str) -> Vec<(u32, u32)> {
    let bounds =
        list.trim().split(',').map(|range| range.split_once('-').unwrap_or((range, range)));
    bounds.filter_map(|(first, last)| Some((first.parse().ok()?, last.parse().ok()?))).collect()
}
