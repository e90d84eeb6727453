//! How hpcrun-rs tells the agent and remote collectors what to do.
//!
//! Everything travels in one environment variable, so that a launcher has only one more to
//! forward. It holds `key=value` fields separated by commas. Values are percent-encoded, so that
//! no launcher's quoting can damage them.

use core::fmt;

pub const VARIABLE: &str = "HPCRUN_RS_SETTINGS";

/// The collector's abstract Unix socket, without the leading NUL.
pub const SOCKET: &str = "socket";
/// The path of hpcrun-rs, which the agent starts on a node that has no collector yet.
pub const COLLECTOR: &str = "collector";
/// The profile's directory, as an absolute path.
pub const OUTPUT: &str = "output";
/// The key of the job that owns that directory.
pub const JOB: &str = "job";
/// The command's words, each ended by NUL, and the ID of the batch job that it runs in.
pub const COMMAND: &str = "command";
pub const BATCH_JOB: &str = "batch-job";
/// The microseconds of CPU time between a thread's first samples, and between its timer's first
/// signals.
pub const PERIOD: &str = "period";
pub const TIMER: &str = "timer";
/// How many entries a thread's [`crate::shared::TraceRing`] has.
pub const RING: &str = "ring";
/// A [`crate::event::PerfEvent`] for the agent to sample. There may be several.
pub const EVENT: &str = "event";
/// Each of those events has one of each: its name as typed, its source and its caveat.
pub const EVENT_TEXTS: [&str; 3] = ["event-name", "event-source", "event-caveat"];
/// Present if the heap is sampled: the mean bytes between two samples, or 0 if the agent is to choose.
pub const HEAP: &str = "heap";
/// `FIRST-LAST`: ranks that are to be profiled. There may be several, and none means all.
pub const RANKS: &str = "ranks";
/// The part of the ranks that is to be profiled, as [`fraction_includes`] takes it.
pub const FRACTION: &str = "fraction";
/// Present if events and spans are to be traced too, and if sampling starts stopped.
pub const TRACE: &str = "trace";
pub const DELAY: &str = "delay";
/// Present if the command's processes that take no agent are sampled from outside.
pub const OUTSIDE: &str = "outside";

/// An interface to devices that is to be measured, and a CUPTI library to try. There may be several.
pub const GPU: &str = "gpu";
pub const CUPTI: &str = "cupti";
pub const CUPTI_NAMES: [&core::ffi::CStr; 4] =
    [c"libcupti.so.13", c"libcupti.so.12", c"libcupti.so.11.8", c"libcupti.so"];
/// CUDA's driver loads the library that this variable names.
pub const CUDA_INJECTION: &core::ffi::CStr = c"CUDA_INJECTION64_PATH";
pub const CUDA_IS_UNTRIED: &str =
    "`-e gpu=cuda` has not been run on a real device yet, so check its figures against your own";

/// The only argument of a collector that the agent starts.
pub const COLLECTOR_FLAG: &core::ffi::CStr = c"--collect";
/// Where that collector finds its socket, already listening.
pub const COLLECTOR_SOCKET_FD: i32 = 3;

/// Whether a rank is in a `fraction` of `u32::MAX`. Steps of the golden ratio spread the chosen
/// ones evenly, from rank 0 on, and never fall in step with the ranks of a node.
pub fn fraction_includes(fraction: u32, rank: u32) -> bool {
    rank.wrapping_mul(0x9e37_79b9) <= fraction
}

/// The value of [`VARIABLE`].
#[derive(Clone, Copy)]
pub struct Settings<'a>(pub &'a [u8]);

impl<'a> Settings<'a> {
    /// Every value of a key, in order.
    pub fn all(self, key: &'a str) -> impl Iterator<Item = Value<'a>> {
        self.0.split(|&byte| byte == b',').filter_map(move |field| {
            Some(Value(field.strip_prefix(key.as_bytes())?.strip_prefix(b"=")?))
        })
    }

    pub fn get(self, key: &'a str) -> Option<Value<'a>> {
        self.all(key).next()
    }

    pub fn number(self, key: &'a str) -> Option<u64> {
        core::str::from_utf8(self.get(key)?.0).ok()?.parse().ok()
    }
}

/// Iterates over the decoded bytes of a value.
#[derive(Clone)]
pub struct Value<'a>(&'a [u8]);

impl Iterator for Value<'_> {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        let (byte, rest) = match self.0 {
            [b'%', high, low, rest @ ..] => {
                let digit = |byte: &u8| char::from(*byte).to_digit(16);
                ((digit(high)? * 16 + digit(low)?) as u8, rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return None,
        };
        self.0 = rest;
        Some(byte)
    }
}

/// Displays as one field. Join fields with commas.
pub struct Field<'a>(pub &'a str, pub &'a [u8]);

impl fmt::Display for Field<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}=", self.0)?;
        self.1.iter().try_for_each(|&byte| {
            if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
                write!(out, "{}", char::from(byte))
            } else {
                write!(out, "%{byte:02x}")
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{format, vec::Vec};

    #[test]
    fn any_bytes_survive() {
        let every_byte: Vec<u8> = (0..=255).collect();
        let text = format!("{},{}", Field("periodic", &every_byte), Field(PERIOD, b"4000"));
        let settings = Settings(text.as_bytes());
        assert_eq!(settings.get("periodic").unwrap().collect::<Vec<_>>(), every_byte);
        assert_eq!(settings.number(PERIOD), Some(4000));
        assert!(settings.get(SOCKET).is_none());
    }
}
