//! Frames that are not code.

use super::{LabelId, Profile};
use libsampler::profile as recorded;
use serde::{Deserialize, Serialize};

/// Only a marker that some analysis has a rule for needs a variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Marker {
    StartUp,
    Unsampled,
    OpenMpIdle,
    OpenMpLockWait,
    OpenMpRegion,
    Other(LabelId),
    OpenMpTask,
    Spinning,
}

impl Marker {
    pub const KNOWN: [(Self, recorded::Marker); 7] = [
        (Self::StartUp, recorded::Marker::StartUp),
        (Self::Unsampled, recorded::Marker::Unsampled),
        (Self::OpenMpIdle, recorded::Marker::OpenMpIdle),
        (Self::OpenMpLockWait, recorded::Marker::OpenMpLockWait),
        (Self::OpenMpRegion, recorded::Marker::OpenMpRegion),
        (Self::OpenMpTask, recorded::Marker::OpenMpTask),
        (Self::Spinning, recorded::Marker::Spinning),
    ];

    pub fn known_as(words: &str) -> Option<Self> {
        Self::KNOWN.iter().find(|(_, it)| it.describe() == words).map(|&(marker, _)| marker)
    }

    pub fn words(self, profile: &Profile) -> &str {
        match self {
            Self::Other(label) => &profile.labels[label],
            _ => Self::KNOWN.iter().find(|it| it.0 == self).map_or("", |it| it.1.describe()),
        }
    }
}
