//! The framing around each record: a magic number, a version, lengths and checksums.

use super::{Ending, Head, Record, VERSION, version_1, wire};
use miniz_oxide::inflate::decompress_to_vec_with_limit as inflate;
use std::vec::Vec;

const MAGIC: &[u8; 6] = b"\x89HPCRS";
const HEADER_BYTES: usize = 24;
/// A payload may grow at most this many times when inflated, which bounds what a file can make a
/// reader allocate. The writer pads a payload that would shrink more.
const LARGEST_RATIO: usize = 32;
/// For a record that stays, and for that of a running process, which the next one replaces.
const DEFLATE_LEVELS: [u8; 2] = [3, 1];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("not a profile record")]
    Foreign,
    #[error("cut short")]
    Truncated,
    #[error("wrong checksum")]
    Checksum,
    #[error(
        "format version {0}, but this program reads up to {VERSION}; install a newer hpcprof-rs"
    )]
    NewerVersion(u16),
    #[error("malformed contents")]
    Malformed,
}

impl Record {
    /// The bytes to append to a file.
    pub fn encode(&self) -> Vec<u8> {
        let plain = wire::encode(self);
        let is_passing = matches!(self, Self::Process(it) if it.ending == Ending::Running);
        let level = DEFLATE_LEVELS[usize::from(is_passing)];
        let mut deflated = miniz_oxide::deflate::compress_to_vec(&plain, level);
        deflated.resize(deflated.len().max(plain.len().div_ceil(LARGEST_RATIO)), 0);
        let payload = if deflated.len() < plain.len() { &deflated } else { &plain };
        let words = [payload.len() as u32, plain.len() as u32, crc32fast::hash(payload)];
        let words = words.map(u32::to_le_bytes);
        let header = [MAGIC, &VERSION.to_le_bytes()[..], words.as_flattened()].concat();
        [&header, &crc32fast::hash(&header).to_le_bytes()[..], payload].concat()
    }
}

/// A record that has been found in a file, but not yet checked or decoded.
#[derive(Clone, Copy, Debug)]
pub struct Framed<'a> {
    version: u16,
    payload: &'a [u8],
    plain_len: usize,
    checksum: u32,
}

impl Framed<'_> {
    /// Checks the whole record, but usually inflates only its start.
    pub fn head(self) -> Result<Head, Damage> {
        const USUAL_BYTES: usize = 512;
        self.verify()?;
        let head = if self.version < VERSION { version_1::head } else { wire::head };
        if self.plain_len == self.payload.len() {
            return head(self.payload);
        }
        let within = |limit| head(&inflate(self.payload, limit).unwrap_or_else(|cut| cut.output));
        within(USUAL_BYTES).or_else(|_| within(self.most_bytes()))
    }

    pub fn decode(self) -> Result<Record, Damage> {
        self.verify()?;
        let plain = match self.plain_len == self.payload.len() {
            true => self.payload.to_vec(),
            false => inflate(self.payload, self.most_bytes()).map_err(|_| Damage::Malformed)?,
        };
        if self.version < VERSION { version_1::decode(plain) } else { wire::decode(plain) }
    }

    fn verify(self) -> Result<(), Damage> {
        (crc32fast::hash(self.payload) == self.checksum).then_some(()).ok_or(Damage::Checksum)
    }

    fn most_bytes(self) -> usize {
        self.plain_len.min(self.payload.len() * LARGEST_RATIO)
    }
}

/// Splits a file into records, each with its offset. After damage it finds the next record.
pub fn records(file: &[u8]) -> impl Iterator<Item = (usize, Result<Framed<'_>, Damage>)> {
    let mut next = 0;
    core::iter::from_fn(move || {
        let (offset, rest) = (next, file.get(next..).filter(|rest| !rest.is_empty())?);
        let found = frame(rest);
        next += match found {
            Ok(framed) => HEADER_BYTES + framed.payload.len(),
            Err(_) => {
                (1..rest.len()).find(|&at| rest[at..].starts_with(MAGIC)).unwrap_or(rest.len())
            }
        };
        Some((offset, found))
    })
}

fn frame(bytes: &[u8]) -> Result<Framed<'_>, Damage> {
    if !bytes.iter().zip(MAGIC).all(|(found, wanted)| found == wanted) {
        return Err(Damage::Foreign);
    }
    let (header, rest) = bytes.split_first_chunk::<HEADER_BYTES>().ok_or(Damage::Truncated)?;
    let word = |at: usize| u32::from_le_bytes(core::array::from_fn(|byte| header[at + byte]));
    if crc32fast::hash(&header[..20]) != word(20) {
        return Err(Damage::Checksum);
    }
    let version = u16::from_le_bytes([header[6], header[7]]);
    if version > VERSION {
        return Err(Damage::NewerVersion(version));
    }
    let payload = rest.get(..word(8) as usize).ok_or(Damage::Truncated)?;
    Ok(Framed { version, payload, plain_len: word(12) as usize, checksum: word(16) })
}
