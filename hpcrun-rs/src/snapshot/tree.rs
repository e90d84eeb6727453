//! Our copy of one thread's tree. It only grows, so a node keeps its index in every revision.
//!
//! A node takes about 24 bytes here, against 32 in the agent. Amounts are not copied.

use super::memory::text;
use super::python;
use hashbrown::HashTable;
use libsampler::frame::{Frame, FrameKind, Marker};
use libsampler::profile::{self, Key, NamedFrame, Node};
use libsampler::shared::{self, Chunk, Kind, Label, NODES_PER_CHUNK, NameRecord, Region};
use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// In place of a node: the parent of a root, or a node of the agent's that made no sense.
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Tree {
    /// For each node, its packed label and its parent.
    frames: Vec<u64>,
    parents: Vec<u32>,
    /// Finds a node by those two.
    index: HashTable<u32>,
    /// The agent's names that labels refer to, by their offsets.
    names: HashMap<u32, Arc<NamedFrame>>,
    /// The same for names that are ours. Theirs are odd, which no record's offset is.
    own_names: HashMap<Arc<NamedFrame>, u32>,
    /// The offsets of the agent's chunks that have been entered, which ascend.
    chunks: Vec<u32>,
    /// Our node for each node of those chunks that has been read.
    copies: Vec<u32>,
    /// Whether some nodes made no sense and were left out.
    pub damaged: bool,
}

/// One quantity at one node.
pub struct Cell {
    pub node: u32,
    pub kind: Kind,
    pub key: Option<Key>,
    pub amount: u64,
    pub samples: u64,
}

impl Tree {
    /// Reads the nodes that are new, and calls `knows_module` for each one in code. `entered` has
    /// the chunks of all the process's trees, so that no corrupt link gets one read twice.
    pub fn grow(
        &mut self,
        region: Region,
        first: u32,
        entered: &mut HashSet<u32>,
        mut knows_module: impl FnMut(u16) -> bool,
    ) {
        loop {
            let last = self.chunks.last().copied();
            let chunk = last.and_then(|offset| region.get::<Chunk>(offset));
            if self.copies.len() == self.chunks.len() * NODES_PER_CHUNK {
                let next = chunk.map_or(first, |chunk| chunk.newer.load(Acquire));
                if next <= last.unwrap_or(0) || !entered.insert(next) {
                    self.damaged |= next != 0;
                    return;
                }
                self.chunks.push(next);
                continue;
            }
            let Some(chunk) = chunk else { return };
            let theirs = &chunk.nodes[self.copies.len() % NODES_PER_CHUNK];
            let Some((parent, _)) = theirs.link() else { return };
            let label = Label::unpack(theirs.frame.load(Relaxed)).filter(|label| match *label {
                Label::Frame(Frame::Code { module, .. }) => knows_module(module),
                Label::Name(offset) | Label::TextKey(offset) => self.learn_name(region, offset),
                _ => true,
            });
            let label = label.and_then(|label| match label {
                Label::Python { code, instruction } => {
                    Some(self.label_of(python::frame(region, code, instruction)?))
                }
                _ => Some(label),
            });
            // Its record may lie beyond what is mapped now.
            if label.is_none() && region.header().used.load(Acquire) as usize > region.mapped_len()
            {
                return;
            }
            let parent = if parent == 0 { Some(None) } else { self.node_at(parent).map(Some) };
            let node = parent.zip(label).and_then(|(parent, label)| match label {
                Label::NumberKey(_) | Label::TextKey(_) => parent,
                _ => Some(self.labelled_child(parent, label)),
            });
            self.damaged |= node.is_none();
            self.copies.push(node.unwrap_or(NONE));
        }
    }

    /// Returns whether there is a name at this offset.
    fn learn_name(&mut self, region: Region, offset: u32) -> bool {
        let Entry::Vacant(entry) = self.names.entry(offset) else { return true };
        read_name(region, offset).map(|name| entry.insert(name.into())).is_some()
    }

    pub fn label_of(&mut self, name: NamedFrame) -> Label {
        let next = 2 * self.own_names.len() as u32 + 1;
        Label::Name(*self.own_names.entry(name.into()).or_insert_with_key(|name| {
            self.names.insert(next, name.clone());
            next
        }))
    }

    /// Our index of the agent's context or cell at this offset.
    pub fn node_at(&self, offset: u32) -> Option<u32> {
        let chunk = self.chunks.partition_point(|&start| start <= offset).checked_sub(1)?;
        let within = ((offset - self.chunks[chunk]) as usize).checked_sub(offset_of!(Chunk, nodes));
        let place = Some(within? / size_of::<shared::Node>()).filter(|&it| it < NODES_PER_CHUNK)?;
        self.copies.get(chunk * NODES_PER_CHUNK + place).copied().filter(|&node| node != NONE)
    }

    /// Finds or adds a node.
    pub fn child(&mut self, parent: Option<u32>, frame: Frame) -> u32 {
        self.labelled_child(parent, Label::Frame(frame))
    }

    /// The same for the agent's name at this offset, if there is one.
    pub fn named_child(&mut self, parent: u32, region: Region, name: u32) -> Option<u32> {
        self.learn_name(region, name).then(|| self.labelled_child(Some(parent), Label::Name(name)))
    }

    /// Finds or adds the path of a node of another of the process's trees.
    pub fn copy_path(&mut self, from: &Self, node: u32) -> u32 {
        let above = |&node: &u32| Some(from.parents[node as usize]).filter(|&it| it != NONE);
        let path = Vec::from_iter(std::iter::successors(Some(node), above));
        let labels = path.iter().rev().filter_map(|&it| Label::unpack(from.frames[it as usize]));
        let end = labels.fold(None, |parent, label| {
            // Each tree numbers its own names.
            let label = match label {
                Label::Name(offset) => self.label_of(NamedFrame::clone(&from.names[&offset])),
                _ => label,
            };
            Some(self.labelled_child(parent, label))
        });
        end.expect("a path has a frame")
    }

    pub fn labelled_child(&mut self, parent: Option<u32>, label: Label) -> u32 {
        let Self { frames, parents, index, .. } = self;
        let wanted = (parent.unwrap_or(NONE), label.pack());
        let key = |node: &u32| (parents[*node as usize], frames[*node as usize]);
        let entry = index.entry(hash(wanted), |node| key(node) == wanted, |node| hash(key(node)));
        let added = || {
            parents.push(wanted.0);
            frames.push(wanted.1);
            frames.len() as u32 - 1
        };
        *entry.or_insert_with(added).get()
    }

    pub fn len(&self) -> usize {
        self.frames.len()
    }

    pub fn is(&self, node: u32, marker: Marker) -> bool {
        self.frames[node as usize] == Frame::Marker(marker).pack()
    }

    /// The offset of the agent's name, if that is what labels the node.
    pub fn name(&self, node: u32) -> Option<u32> {
        let Label::Name(offset) = Label::unpack(self.frames[node as usize])? else { return None };
        Some(offset)
    }

    /// Whether it ends a path of `[any caller]`, a caller and a function.
    pub fn is_call_site(&self, node: u32) -> bool {
        self.ancestry(node).nth(2).is_some_and(|root| self.is(root, Marker::AnyCaller))
    }

    pub fn parent(&self, node: u32) -> Option<u32> {
        Some(self.parents[node as usize]).filter(|&it| it != NONE)
    }

    /// The node itself, then its parent, and so on.
    pub fn ancestry(&self, node: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(node), |&node| self.parent(node))
    }

    /// Packed.
    pub fn label(&self, node: u32) -> u64 {
        self.frames[node as usize]
    }

    pub fn text(&self, node: u32) -> Option<&str> {
        Some(&self.names.get(&self.name(node)?)?.name)
    }

    /// As a record holds it, but in the agent's numbers for modules.
    pub fn frame(&self, node: u32) -> profile::Frame {
        match Label::unpack(self.label(node)) {
            Some(Label::Frame(it)) => it.into(),
            Some(Label::Name(offset)) => profile::Frame::Named(self.names[&offset].clone()),
            _ => Marker::GeneratedCode.into(),
        }
    }

    /// The offset of each of the agent's nodes from the `first` that was read on, and ours for it.
    pub fn copies_from(&self, first: usize) -> impl Iterator<Item = (u32, Option<u32>)> {
        (first..self.copies.len()).map(|nth| {
            let within =
                offset_of!(Chunk, nodes) + nth % NODES_PER_CHUNK * size_of::<shared::Node>();
            let node = Some(self.copies[nth]).filter(|&it| it != NONE);
            (self.chunks[nth / NODES_PER_CHUNK].wrapping_add(within as u32), node)
        })
    }

    /// The addresses of its frames in generated code, with the nodes that have them.
    pub fn generated(&self) -> impl Iterator<Item = (usize, u64)> {
        self.frames.iter().enumerate().filter_map(|(node, &frame)| match Frame::unpack(frame)? {
            Frame::Generated { address } => Some((node, address)),
            _ => None,
        })
    }

    /// As a record holds them.
    pub fn nodes(&self) -> Vec<Node> {
        let (mut markers, generated) =
            (HashMap::new(), profile::Frame::from(Marker::GeneratedCode));
        let node = |(&label, &parent): (&u64, &u32)| Node {
            parent: (parent != NONE).then_some(parent),
            frame: match Label::unpack(label) {
                Some(Label::Frame(code @ Frame::Code { .. })) => code.into(),
                Some(Label::Frame(it)) if !Frame::is_generated(label) => {
                    profile::Frame::clone(markers.entry(it).or_insert_with(|| it.into()))
                }
                Some(Label::Name(offset)) => profile::Frame::Named(self.names[&offset].clone()),
                _ => generated.clone(),
            },
        };
        self.frames.iter().zip(&self.parents).map(node).collect()
    }

    /// The present amounts, where there are any.
    pub fn cells(&self, region: Region) -> impl Iterator<Item = Cell> {
        let chunks = self.chunks.iter().zip(self.copies.chunks(NODES_PER_CHUNK));
        let chunks = chunks.filter_map(move |(&at, ours)| Some((region.get::<Chunk>(at)?, ours)));
        chunks.flat_map(|(chunk, ours)| chunk.nodes.iter().zip(ours)).filter_map(
            |(theirs, &node)| {
                let amount = Some(theirs.amount.load(Relaxed)).filter(|&amount| amount != 0)?;
                let (kind, samples) = (theirs.link()?.1, theirs.samples.load(Relaxed).into());
                let key = match Label::unpack(theirs.frame.load(Relaxed))? {
                    Label::NumberKey(number) => Some(Key::Number(number)),
                    Label::TextKey(offset) => {
                        Some(Key::Text(self.names.get(&offset)?.name.to_string().into()))
                    }
                    _ => None,
                };
                (node != NONE).then_some(Cell { node, kind, key, amount, samples })
            },
        )
    }
}

fn read_name(region: Region, offset: u32) -> Option<NamedFrame> {
    let record = region.get::<NameRecord>(offset)?;
    Some(NamedFrame {
        kind: FrameKind::from_code(record.kind.load(Relaxed).into())?,
        name: text(region, &record.text).into(),
        file: Some(text(region, &record.file)).filter(|file| !file.is_empty()).map(Arc::from),
        line: record.line.load(Relaxed),
        first_line: record.first_line.load(Relaxed),
    })
}

fn hash((parent, frame): (u32, u64)) -> u64 {
    const GOLDEN_RATIO: u128 = 0x9e37_79b9_7f4a_7c15;
    let product = u128::from(frame ^ u64::from(parent).rotate_left(24)) * GOLDEN_RATIO;
    product as u64 ^ (product >> 64) as u64
}
