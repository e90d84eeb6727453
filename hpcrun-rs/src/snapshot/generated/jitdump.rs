//! Reads the names in a jitdump file, whose records each start with their kind and length.

use super::LONGEST_NAME;
use std::io::{self, BufRead, Read};
use std::ops::Range;

const MAGIC: u32 = 0x4a69_5444;
const CODE_LOAD: u32 = 0;
/// Its time, process, thread and virtual address, before the code's own address.
const BEFORE_ADDRESS: usize = 24;

pub fn read(mut file: impl BufRead, mut name: impl FnMut(Range<u64>, &[u8])) -> io::Result<()> {
    let [magic, _version, header_bytes] = halves(&mut file)?;
    if magic != MAGIC {
        return Ok(());
    }
    skip(file.by_ref().take(header_bytes.saturating_sub(12).into()))?;
    let mut text = Vec::new();
    loop {
        let [kind, bytes] = halves(&mut file)?;
        let Some(rest) = bytes.checked_sub(8) else { return Ok(()) };
        let mut record = file.by_ref().take(rest.into());
        if kind == CODE_LOAD && rest as usize > BEFORE_ADDRESS + 3 * size_of::<u64>() {
            array::<BEFORE_ADDRESS>(&mut record)?;
            let mut word = || array(&mut record).map(u64::from_ne_bytes);
            let (start, size, _index) = (word()?, word()?, word()?);
            text.clear();
            record.by_ref().take(LONGEST_NAME as u64).read_until(0, &mut text)?;
            if text.pop_if(|byte| *byte == 0).is_some() || text.len() == LONGEST_NAME {
                name(start..start.saturating_add(size), &text);
            }
        }
        skip(record)?;
    }
}

fn array<const LEN: usize>(file: &mut impl Read) -> io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    file.read_exact(&mut bytes).map(|()| bytes)
}

fn halves<const COUNT: usize>(file: &mut impl Read) -> io::Result<[u32; COUNT]> {
    let mut halves = [0; COUNT];
    for half in &mut halves {
        *half = u32::from_ne_bytes(array(file)?);
    }
    Ok(halves)
}

fn skip(mut rest: impl Read) -> io::Result<u64> {
    io::copy(&mut rest, &mut io::sink())
}
