//! What the records of all processes say about one module.

use crate::model::{Module, ModuleRole};
use crate::printable::printable;
use libsampler::functions::{HAD_DEBUG_INFORMATION, MOST_NAMES};
use libsampler::profile::{self as recorded, Identity};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize, Deserialize)]
pub struct Recorded {
    pub role: ModuleRole,
    pub(super) identity: Identity,
    /// Copies with one build ID may have had several. Never empty.
    pub(super) paths: BTreeSet<Vec<u8>>,
    /// The names of each sampled function, by its address and size. Shared code has several.
    pub(super) functions: BTreeMap<(u64, u64), Vec<String>>,
    /// Functions that show which runtimes are linked in.
    pub(super) landmarks: BTreeSet<String>,
    pub(super) had_debug_information: bool,
}

impl From<recorded::Module> for Recorded {
    fn from(recorded::Module { path, role, identity, symbols }: recorded::Module) -> Self {
        let (mut functions, mut landmarks) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for recorded::Symbol { address, size, name } in symbols {
            if size == 0 {
                landmarks.insert(name);
            } else {
                let names = functions.entry((address, size)).or_default();
                names.extend(Some(name).filter(|it| !it.is_empty() && names.len() < MOST_NAMES));
            }
        }
        let had_debug_information = landmarks.remove(HAD_DEBUG_INFORMATION);
        Self { role, identity, paths: [path].into(), functions, landmarks, had_debug_information }
    }
}

impl Recorded {
    pub fn join(&mut self, other: Self) {
        self.role = self.role.max(other.role);
        self.paths.extend(other.paths);
        self.had_debug_information |= other.had_debug_information;
        self.landmarks.extend(other.landmarks);
        // Nodes may know different names, as when only some have a debug file.
        for (bounds, names) in other.functions {
            let known = self.functions.entry(bounds).or_default();
            if (names.len(), &names) > (known.len(), known) {
                *known = names;
            }
        }
    }

    pub fn describe(&self) -> Module {
        let path = self.paths.first().map(printable).unwrap_or_default();
        Module { path, role: self.role, build_id: self.build_id().map(hexadecimal) }
    }

    /// A sort key that differs between modules.
    pub fn order(&self) -> impl Ord + use<'_> {
        (&self.paths, format!("{:?}", self.identity), &self.functions)
    }

    pub(super) fn build_id(&self) -> Option<&[u8]> {
        match &self.identity {
            Identity::BuildId(id) => Some(id),
            Identity::File { .. } | Identity::Unknown => None,
        }
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
