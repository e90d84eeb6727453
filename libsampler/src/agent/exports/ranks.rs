//! Whether `--ranks` or `--process-fraction` has chosen this process.

use crate::agent::system::process;
use crate::agent::system::text::Text;
use crate::launchers::conventions::Numbers;
use crate::settings;

/// `environment` has `NAME=value` entries, each ended by NUL. A process with no rank is chosen.
pub fn is_chosen(environment: impl Iterator<Item = &'static [u8]> + Clone) -> bool {
    let mut ranges = process::settings().all(settings::RANKS).map(Text::<32>::of).peekable();
    let value = |name: &str| {
        let mut entries = environment.clone();
        number(entries.find_map(|entry| {
            entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?.strip_suffix(b"\0")
        })?)
    };
    let fraction = process::settings().number(settings::FRACTION);
    let rank =
        (ranges.peek().is_some() || fraction.is_some()).then(|| Numbers(&value).rank()).flatten();
    if let Some((fraction, rank)) = fraction.zip(rank) {
        return settings::fraction_includes(fraction as u32, rank);
    }
    rank.is_none()
        || ranges.any(|range| {
            let mut bounds = range.as_bytes().split(|&byte| byte == b'-').filter_map(number);
            (bounds.next()..=bounds.next()).contains(&rank)
        })
}

fn number(digits: &[u8]) -> Option<u32> {
    str::from_utf8(digits).ok()?.parse().ok()
}
