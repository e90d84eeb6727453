//! Checksummed blocks of bytes, read on demand.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

/// A store of more bytes than this moves from memory to a temporary file.
const MOST_IN_MEMORY: usize = 16 << 20;

const NO_ROOM: &str = "cannot write the merged profile, which goes to TMPDIR or beside `merge -o`";
pub const DAMAGED: &str = "the database is damaged; copy it again, or merge the profile again";

/// Where some bytes are in a store. The default is an empty block.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message, Serialize, Deserialize)]
pub struct Block {
    #[prost(uint64, tag = 1)]
    pub offset: u64,
    #[prost(uint64, tag = 2)]
    pub length: u64,
    #[prost(fixed32, tag = 3)]
    pub checksum: u32,
}

impl Block {
    pub fn of(bytes: &[u8], offset: u64) -> Self {
        Self { offset, length: bytes.len() as u64, checksum: crc32fast::hash(bytes) }
    }
}

#[derive(Debug)]
pub enum Store {
    Memory(Vec<u8>),
    File { file: File, length: u64 },
}

impl Default for Store {
    fn default() -> Self {
        Self::Memory(Vec::new())
    }
}

impl Store {
    pub fn length(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { length, .. } => *length,
        }
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<Block> {
        let block = Block::of(bytes, self.length());
        match self {
            Self::Memory(held) => held.extend(bytes),
            Self::File { file, length } => {
                file.write_all(bytes).context(NO_ROOM)?;
                *length += block.length;
            }
        }
        if let Self::Memory(held) = self
            && held.len() > MOST_IN_MEMORY
        {
            let mut file = tempfile::tempfile().context(NO_ROOM)?;
            file.write_all(held).context(NO_ROOM)?;
            *self = Self::File { file, length: held.len() as u64 };
        }
        Ok(block)
    }

    pub fn read(&self, block: Block) -> Result<Vec<u8>> {
        let end = block.offset.saturating_add(block.length);
        ensure!(end <= self.length(), DAMAGED);
        let bytes = match self {
            Self::Memory(held) => held[block.offset as usize..end as usize].to_vec(),
            Self::File { file, .. } => {
                let mut bytes = vec![0; block.length as usize];
                file.read_exact_at(&mut bytes, block.offset)?;
                bytes
            }
        };
        ensure!(crc32fast::hash(&bytes) == block.checksum, DAMAGED);
        Ok(bytes)
    }
}
