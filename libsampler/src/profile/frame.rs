//! One step of a call path, as a profile holds it.

use super::{Marker, Partial};
use crate::frame;
pub use crate::frame::FrameKind;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Frame {
    /// An index into the process's modules, and a link-time address. In a caller the address lies
    /// inside the call instruction, so it can be symbolized as it is.
    Code {
        module: u16,
        address: u64,
    },
    Named(Arc<NamedFrame>),
}

/// A frame that needs no binary to be understood. On disk its texts are in a table, once each.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NamedFrame {
    pub kind: FrameKind,
    pub name: Arc<str>,
    pub file: Option<Arc<str>>,
    /// The line that was running, and the one on which the function starts. 0 where unknown.
    pub line: u32,
    pub first_line: u32,
}

impl Frame {
    /// A frame with no place in the source.
    pub fn named(kind: FrameKind, name: &str) -> Self {
        Self::Named(
            NamedFrame { kind, name: name.into(), file: None, line: 0, first_line: 0 }.into(),
        )
    }

    pub fn is(&self, marker: Marker) -> bool {
        matches!(self, Self::Named(it) if it.kind == FrameKind::Marker && *it.name == *marker.describe())
    }
}

impl From<Marker> for Frame {
    fn from(marker: Marker) -> Self {
        Self::named(FrameKind::Marker, marker.describe())
    }
}

impl From<Partial> for Frame {
    fn from(reason: Partial) -> Self {
        Self::named(FrameKind::Partial, reason.describe())
    }
}

impl From<frame::Frame> for Frame {
    fn from(recorded: frame::Frame) -> Self {
        match recorded {
            frame::Frame::Code { module, address } => Self::Code { module, address },
            frame::Frame::Partial(reason) => reason.into(),
            frame::Frame::Marker(marker) => marker.into(),
            frame::Frame::Generated { .. } => Marker::GeneratedCode.into(),
        }
    }
}
