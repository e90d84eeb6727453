//! Reads a perf map: a line of `START SIZE name` for each piece of code, in hexadecimal.

use super::LONGEST_NAME;
use std::io::{self, BufRead, Read};
use std::ops::Range;

pub fn read(mut file: impl BufRead, mut name: impl FnMut(Range<u64>, &[u8])) -> io::Result<()> {
    let mut line = Vec::new();
    loop {
        line.clear();
        file.by_ref().take(LONGEST_NAME as u64).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") && file.skip_until(b'\n')? == 0 {
            return Ok(());
        }
        if let Some((start, rest)) = number(&line)
            && let Some((size, rest)) = number(rest)
        {
            name(start..start.saturating_add(size), rest);
        }
    }
}

fn number(text: &[u8]) -> Option<(u64, &[u8])> {
    let text = text.trim_ascii_start();
    let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    let digits = str::from_utf8(word).ok()?.trim_start_matches("0x");
    Some((u64::from_str_radix(digits, 16).ok()?, rest))
}
