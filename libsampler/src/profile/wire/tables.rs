//! A process's tables of strings and of named frames, to which its tracks refer by index.

use crate::profile::{self, Damage, FrameKind};
use prost::Message;
use std::{collections::HashMap, string::String, sync::Arc, vec::Vec};

#[derive(Message)]
pub struct NamedFrame {
    #[prost(uint64, tag = 1)]
    kind: u64,
    #[prost(uint64, tag = 2)]
    name: u64,
    #[prost(uint64, optional, tag = 3)]
    file: Option<u64>,
    #[prost(uint32, tag = 4)]
    line: u32,
    #[prost(uint32, tag = 5)]
    first_line: u32,
}

#[derive(Default)]
pub struct TablesWriter<'a> {
    pub strings: Vec<String>,
    pub frames: Vec<NamedFrame>,
    string_indices: HashMap<&'a str, u64>,
    frame_indices: HashMap<&'a profile::NamedFrame, u64>,
}

impl<'a> TablesWriter<'a> {
    pub fn string(&mut self, text: &'a str) -> u64 {
        *self.string_indices.entry(text).or_insert_with(|| {
            self.strings.push(text.into());
            self.strings.len() as u64 - 1
        })
    }

    pub fn frame(&mut self, frame: &'a profile::NamedFrame) -> u64 {
        let next = self.frames.len() as u64;
        let index = *self.frame_indices.entry(frame).or_insert(next);
        if index == next {
            let (name, file) = (self.string(&frame.name), frame.file.as_deref());
            let file = file.map(|file| self.string(file));
            let profile::NamedFrame { kind, line, first_line, .. } = *frame;
            self.frames.push(NamedFrame { kind: kind as u64, name, file, line, first_line });
        }
        index
    }
}

/// Whatever refers to an entry shares it, so a long text costs its length once.
pub struct Tables {
    strings: Vec<Arc<String>>,
    frames: Vec<Arc<profile::NamedFrame>>,
}

fn entry<T: Clone>(table: &[T], index: u64) -> Result<T, Damage> {
    table.get(index as usize).cloned().ok_or(Damage::Malformed)
}

impl Tables {
    pub fn new(strings: Vec<String>, frames: Vec<NamedFrame>) -> Result<Self, Damage> {
        let texts = Vec::from_iter(strings.iter().map(|text| Arc::<str>::from(&**text)));
        let frame = |it: NamedFrame| {
            Ok(Arc::new(profile::NamedFrame {
                kind: FrameKind::from_code(it.kind).unwrap_or(FrameKind::Function),
                name: entry(&texts, it.name)?,
                file: it.file.map(|file| entry(&texts, file)).transpose()?,
                line: it.line,
                first_line: it.first_line,
            }))
        };
        let frames = frames.into_iter().map(frame).collect::<Result<_, Damage>>()?;
        Ok(Self { strings: strings.into_iter().map(Arc::new).collect(), frames })
    }

    pub fn string(&self, index: u64) -> Result<Arc<String>, Damage> {
        entry(&self.strings, index)
    }

    pub fn frame(&self, index: u64) -> Result<Arc<profile::NamedFrame>, Damage> {
        entry(&self.frames, index)
    }
}
