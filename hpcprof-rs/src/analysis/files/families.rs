//! Gathers files into rows, within bounded memory.

use super::Traffic;
use crate::model::ContextId;
use libsampler::file_names::{
    ANY_NUMBER, NOT_FOUND, OTHER_FILES, REST_OF_FOLDER, differing_parts, family_of,
    with_any_numbers,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// So few numbered files are listed one by one.
const MOST_APART: usize = 4;
/// Each takes about 1 KiB. Further ones are one row.
const MOST_FAMILIES: usize = 100_000;
/// Each takes about 30 bytes. Further ones are not counted.
const MOST_FILES: usize = 1 << 21;

#[derive(Default)]
pub struct Usage {
    pub by_context: BTreeMap<ContextId, Traffic>,
    /// Inclusive ranges.
    pub ranks: Vec<(u32, u32)>,
}

/// How many ranks have opened a file, and the last of them.
type Openers = (u32, Option<u32>);

#[derive(Default)]
struct Family {
    /// While it has few files, each one's. Then all is under the first one's name.
    usages: Vec<(String, Usage)>,
    is_joined: bool,
    varying: u64,
    /// By a hash of the name.
    files: FxHashMap<u64, Openers>,
    has_more: bool,
}

#[derive(Default)]
pub struct Families {
    by_name: FxHashMap<Vec<u8>, Family>,
    files: usize,
}

pub struct Group {
    pub path: String,
    pub files: u64,
    pub more_files: bool,
    pub opened_by_all: u64,
    pub usage: Usage,
}

fn hash(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(name)
}

impl Usage {
    fn add(
        &mut self,
        ranks: impl IntoIterator<Item = (u32, u32)>,
        more: &BTreeMap<ContextId, Traffic>,
    ) {
        more.iter().for_each(|(&context, &it)| *self.by_context.entry(context).or_default() += it);
        self.ranks.extend(ranks);
        self.ranks.sort();
        self.ranks.dedup_by(|later, kept| {
            let touches = later.0 <= kept.1.saturating_add(1);
            kept.1 = if touches { kept.1.max(later.1) } else { kept.1 };
            touches
        });
    }
}

impl Families {
    /// A rank's processes come together.
    pub fn add(
        &mut self,
        name: &str,
        rank: Option<u32>,
        opens: bool,
        by_context: &BTreeMap<ContextId, Traffic>,
    ) {
        let family = Vec::from_iter(family_of(name.as_bytes()));
        if self.by_name.len() >= MOST_FAMILIES
            && name != OTHER_FILES
            && !self.by_name.contains_key(&family)
        {
            return self.add(OTHER_FILES, rank, opens, by_context);
        }
        let family = self.by_name.entry(family).or_default();
        let is_several = name.as_bytes().contains(&ANY_NUMBER)
            || [NOT_FOUND, REST_OF_FOLDER, OTHER_FILES].iter().any(|it| name.ends_with(it));
        if is_several || self.files >= MOST_FILES && !family.files.contains_key(&hash(name)) {
            family.has_more = true;
        } else {
            let (openers, last) = family.files.entry(hash(name)).or_insert_with(|| {
                self.files += 1;
                (0, None)
            });
            *openers += u32::from(opens && std::mem::replace(last, rank) != rank);
        }
        family.usage_of(name).add(rank.map(|it| (it, it)), by_context);
    }

    /// The selection has so many ranks.
    pub fn into_groups(self, ranks: usize) -> impl Iterator<Item = Group> {
        self.by_name.into_values().flat_map(
            move |Family { usages, is_joined, varying, files, has_more }| {
                usages.into_iter().map(move |(name, usage)| {
                    let own = files.iter().filter(|it| is_joined || *it.0 == hash(&name));
                    let path = Vec::from_iter(with_any_numbers(name.as_bytes(), varying));
                    Group {
                        path: String::from_utf8_lossy(&path).into_owned(),
                        files: own.clone().count() as u64,
                        more_files: has_more,
                        opened_by_all: own
                            .filter(|(_, (openers, _))| *openers as usize >= ranks)
                            .count() as u64,
                        usage,
                    }
                })
            },
        )
    }
}

impl Family {
    fn usage_of(&mut self, name: &str) -> &mut Usage {
        let known = self.usages.iter().position(|it| it.0 == name);
        let place = known.unwrap_or_else(|| {
            self.usages.push((name.into(), Usage::default()));
            self.usages.len() - 1
        });
        self.is_joined |= self.has_more || self.usages.len() > MOST_APART;
        if !self.is_joined {
            return &mut self.usages[place].1;
        }
        for (other, usage) in self.usages.split_off(1) {
            let (first, joined) = &mut self.usages[0];
            self.varying |= differing_parts(first.as_bytes(), other.as_bytes());
            joined.add(usage.ranks, &usage.by_context);
        }
        &mut self.usages[0].1
    }
}
