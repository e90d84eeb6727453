//! One `-e EVENT[@PERIOD|@fHZ]`, understood but not yet tried on this machine.

use super::table::{Definition, EVENTS, EventKind};
use anyhow::{Context, Result, bail, ensure};
use libsampler::event::{RAW, Rate};
use libsampler::metric;
use libsampler::shared::USUAL_HEAP_PERIOD;
use std::str::FromStr;

const HIGHEST_HERTZ: u64 = 10_000;
const USUAL_HERTZ: u64 = 250;
/// A prime, so that the samples do not fall in step with a loop.
const USUAL_SOFTWARE_PERIOD: u64 = 101;
/// Shorter periods would have a counter overflow again before the handler has returned.
const SHORTEST_CYCLES_PERIOD: u64 = 100_000;
const SHORTEST_COUNTER_PERIOD: u64 = 1_000;
/// The kernel refuses a period with the top bit set, and ours get multiplied by 1000.
const LONGEST_PERIOD: u64 = 1 << 50;

/// What libpfm, and so HPCToolkit's job scripts, put before perf's names.
const PREFIXES: [&str; 3] = ["perf::", "perf-count-hw-", "perf-count-sw-"];

/// How the names of HPCToolkit's other sources start, and what to tell someone who asks for one.
const ABSENT: [(&str, &str); 2] = [
    ("blocktime", "every run has blocked time, as `--metric blocked`; leave this event out"),
    ("retcnt", "returns are not counted; leave this event out"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The name as it was typed, without the rate.
    pub typed: String,
    pub definition: Definition,
    /// A clock's is always a period.
    pub rate: Rate,
    pub names_rate: bool,
}

impl Request {
    pub fn with_usual_rate(definition: Definition) -> Self {
        let rate = match definition.kind {
            EventKind::Software => Rate::Period(USUAL_SOFTWARE_PERIOD),
            EventKind::Heap => Rate::Period(USUAL_HEAP_PERIOD),
            kind => per_second(kind, USUAL_HERTZ),
        };
        Self { typed: definition.name().into(), definition, rate, names_rate: false }
    }

    /// Whether it is a perf event that names no rate.
    pub fn takes_count(&self) -> bool {
        use EventKind::*;
        !self.names_rate && !matches!(self.definition.kind, Timer | Elapsed | Heap | Files)
    }

    /// With the rate of `-c`, if it takes that.
    pub fn counted(&self, count: Option<&str>) -> Result<Self> {
        let kind = self.definition.kind;
        let rate = count.filter(|_| self.takes_count()).map(|count| parse_rate(count.trim(), kind));
        let rate = rate.transpose().with_context(|| format!("-c does not suit {}", self.typed))?;
        Ok(Self { rate: rate.unwrap_or(self.rate), ..self.clone() })
    }

    /// perf's name for the event.
    pub fn source(&self) -> String {
        match self.definition.class {
            RAW => format!("r{:x}", self.definition.config),
            _ => self.definition.name().into(),
        }
    }
}

impl FromStr for Request {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, rate) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b.trim())));
        let typed = name.trim();
        let usual = Self::with_usual_rate(look_up(typed)?);
        let names_rate = rate.is_some();
        let rate = rate.map_or(Ok(usual.rate), |rate| parse_rate(rate, usual.definition.kind))?;
        // Every run has a metric of that name already.
        let typed = if typed.eq_ignore_ascii_case(metric::FAULTS.name) {
            usual.definition.name()
        } else {
            typed
        };
        Ok(Self { typed: typed.into(), rate, names_rate, ..usual })
    }
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

fn look_up(typed: &str) -> Result<Definition> {
    let lowered = plain(typed);
    let name = PREFIXES.iter().fold(&*lowered, |name, prefix| name.trim_start_matches(prefix));
    let (name, modifier) = name.split_once(':').unwrap_or((name, "u"));
    let names = || EVENTS.iter().flat_map(|event| event.names.split(' ').map(move |n| (n, event)));
    let known = names().find(|(known, _)| plain(known) == name).map(|(_, event)| *event);
    if let Some(event) = known.or_else(|| raw(name)) {
        ensure!(modifier == "u", "events count user code only, so leave out ':{modifier}'");
        return Ok(event);
    }
    if let Some((_, why)) = ABSENT.iter().find(|(start, _)| name.starts_with(start)) {
        bail!("{why}");
    }
    let nearest = names().min_by_key(|(known, _)| strsim::damerau_levenshtein(&plain(known), name));
    let what = match name.starts_with("papi-") {
        true => "no such preset among those that perf has a portable event for",
        false => "no such event",
    };
    bail!(
        "{what}; the nearest name is {}. `hpcrun-rs -L` lists them all, and a processor's own \
         events go by raw code, such as r01c2",
        nearest.map_or("", |(known, _)| known)
    )
}

fn raw(name: &str) -> Option<Definition> {
    let config = u64::from_str_radix(name.strip_prefix('r')?.trim_start_matches("0x"), 16).ok()?;
    Some(Definition { names: "", kind: EventKind::Counter, class: RAW, config })
}

/// How many of a clock's units make a second.
fn units_per_second(kind: EventKind) -> Option<u64> {
    match kind {
        EventKind::Timer | EventKind::Elapsed => Some(1_000_000),
        EventKind::Clock => Some(1_000_000_000),
        _ => None,
    }
}

fn per_second(kind: EventKind, hertz: u64) -> Rate {
    units_per_second(kind).map_or(Rate::Frequency(hertz), |units| Rate::Period(units / hertz))
}

fn parse_rate(text: &str, kind: EventKind) -> Result<Rate> {
    // Floating point, because people write periods like 8e6.
    let number = |digits: &str| {
        let value =
            digits.parse::<f64>().ok().filter(|value| *value >= 1.0 && value.fract() == 0.0);
        value.map(|value| value as u64).context(
            "a rate is a whole number above 0: a period, as in @4000000, or samples a second, as \
             in @f500",
        )
    };
    ensure!(kind != EventKind::Files, "every call on a file is counted, so IO takes no rate");
    ensure!(
        kind != EventKind::Heap || number(text).is_ok(),
        "the heap's rate is the mean number of bytes between two samples, as in HEAP@65536"
    );
    if let Some(digits) = text.strip_prefix(['f', 'F']) {
        let hertz = number(digits)?;
        ensure!(hertz <= HIGHEST_HERTZ, "the highest rate is @f{HIGHEST_HERTZ}");
        return Ok(per_second(kind, hertz));
    }
    let shortest = match kind {
        EventKind::Cycles => SHORTEST_CYCLES_PERIOD,
        EventKind::Counter => SHORTEST_COUNTER_PERIOD,
        _ => units_per_second(kind).map_or(1, |units| units / HIGHEST_HERTZ),
    };
    let unit = match kind {
        EventKind::Timer | EventKind::Elapsed => "microseconds",
        EventKind::Clock => "nanoseconds",
        EventKind::Heap => "bytes",
        _ => "events",
    };
    let period = number(text)?;
    ensure!(
        period >= shortest,
        "the shortest period is {shortest} {unit}; for samples a second, write @f{}",
        period.min(HIGHEST_HERTZ)
    );
    ensure!(period <= LONGEST_PERIOD, "the longest period is {LONGEST_PERIOD} {unit}");
    Ok(Rate::Period(period))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_finds_its_event() {
        for (typed, source, rate) in [
            ("papi_tot_cyc@8e6", "cycles", Rate::Period(8_000_000)),
            ("perf::PERF_COUNT_HW_CPU_CYCLES@F300", "cycles", Rate::Frequency(300)),
            (" Branch-Misses:u ", "branch-misses", Rate::Frequency(250)),
            ("cpu-clock@f2000", "cpu-clock", Rate::Period(500_000)),
            ("realtime@f100", "REALTIME", Rate::Period(10_000)),
            ("WALLCLOCK@5000", "REALTIME", Rate::Period(5000)),
            ("r01C2@5000", "r1c2", Rate::Period(5000)),
            ("PAPI_L1_DCM", "L1-dcache-load-misses", Rate::Frequency(250)),
        ] {
            let request: Request = typed.parse().unwrap();
            assert_eq!((&*request.source(), request.rate), (source, rate));
        }
    }

    #[test]
    fn count_is_for_perf_events_without_a_rate() {
        for (typed, rate) in [
            ("cycles", Rate::Frequency(100)),
            ("cycles@f7", Rate::Frequency(7)),
            ("REALTIME", Rate::Period(4000)),
        ] {
            assert_eq!(typed.parse::<Request>().unwrap().counted(Some("f100")).unwrap().rate, rate);
        }
    }

    #[test]
    fn mistakes_are_told_their_fix() {
        for (typed, fix) in [
            ("cylces", "is cycles"),
            ("PAPI_TOT_IN", "is PAPI_TOT_INS"),
            ("PAPI_L2_DCM", "portable event"),
            ("BLOCKTIME", "--metric blocked"),
            ("cpu-clock@50000", "@f10000"),
            ("HEAP@f100", "HEAP@65536"),
            ("io@10", "takes no rate"),
            ("cycles@", "whole number"),
            ("cycles@0", "whole number"),
            ("cycles@f20000", "@f10000"),
            ("cycles@inf", "whole number"),
            ("cycles@1e30", "longest"),
            ("cpu-clock@2000", "@f2000"),
            ("cycles:k", "user code only"),
        ] {
            let message = typed.parse::<Request>().unwrap_err().to_string();
            assert!(message.contains(fix), "{typed}: {message}");
        }
    }
}
