//! The flags that say how to open a profile.

use super::{common_names, steps};
use crate::database::{self, Store};
use crate::merge::{self, SingleWorker};
use crate::model::Profile;
use crate::symbolize::{Replacement, Search};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

const MOST_WARNINGS_SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct Input {
    /// Fail if anything is damaged, missing or rebuilt, rather than warn
    #[arg(long)]
    strict: bool,
    /// Also look here for binaries, debug files and sources
    #[arg(short = 'I', long = "search-path", value_name = "DIR", value_parser = directory)]
    search_paths: Vec<PathBuf>,
    /// Look under NEW for the files that were under OLD
    #[arg(short = 'R', long = "replace-path", value_name = "OLD=NEW", value_parser = replacement)]
    replacements: Vec<Replacement>,
    /// Show C++ names whole, with template arguments and parameters
    #[arg(long)]
    full_names: bool,
    /// Also count the blocked time of helper threads that only wait for work
    #[arg(long)]
    idle_threads: bool,
}

impl Input {
    /// Opens a profile directory or a database, and prints its warnings.
    pub fn open(&self, path: &Path) -> Result<Profile> {
        let profile = self.read(path, &self.search())?;
        self.finish(path, profile)
    }

    /// Opens profiles that are to be compared. If a binary has debug information in only some, as
    /// when it was rebuilt between the runs, its functions are named by their symbols in all.
    pub fn open_alike<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<Profile>> {
        let paths = Vec::from_iter(paths);
        let profiles: Vec<_> =
            paths.iter().map(|path| self.read(path, &self.search())).collect::<Result<_>>()?;
        let modules = Vec::from_iter(profiles.iter().map(common_names::Modules::of));
        let finish = |((path, profile), own): ((&PathBuf, _), &common_names::Modules)| {
            let by_symbols_alone = own.richer_than(&modules);
            match by_symbols_alone.is_empty() || database::open(path)?.is_some() {
                true => self.finish(path, profile),
                false => self
                    .finish(path, self.read(path, &Search { by_symbols_alone, ..self.search() })?),
            }
        };
        paths.into_iter().zip(profiles).zip(&modules).map(finish).collect()
    }

    fn read(&self, path: &Path, search: &Search) -> Result<Profile> {
        let Some(mut profile) = database::open(path)? else {
            return merge::lead(path, search, Store::default(), &SingleWorker);
        };
        if self.strict {
            profile.details.verify()?;
        }
        if !self.search_paths.is_empty() || !self.replacements.is_empty() {
            profile.add_missing_sources(search);
        }
        Ok(profile)
    }

    fn finish(&self, path: &Path, mut profile: Profile) -> Result<Profile> {
        steps::mention(path, &mut profile);
        self.warn(&profile)?;
        if !self.idle_threads {
            crate::analysis::idle::mark(&mut profile)?;
        }
        self.spell_names(&mut profile);
        Ok(profile)
    }

    pub fn spell_names(&self, profile: &mut Profile) {
        if self.full_names {
            profile.functions.iter_mut().for_each(|it| it.name.clone_from(&it.full_name));
        }
    }

    pub fn search(&self) -> Search {
        Search {
            directories: self.search_paths.clone(),
            replacements: self.replacements.clone(),
            ..Search::default()
        }
    }

    pub fn warn(&self, Profile { warnings, .. }: &Profile) -> Result<()> {
        for warning in warnings.iter().take(MOST_WARNINGS_SHOWN) {
            crate::messages::tell(&format!("warning: {warning}"));
        }
        if let more @ 1.. = warnings.len().saturating_sub(MOST_WARNINGS_SHOWN) {
            crate::messages::tell(&format!(
                "warning: and {more} more, which `report --json` lists"
            ));
        }
        ensure!(!self.strict || warnings.is_empty(), "--strict makes these warnings an error");
        Ok(())
    }
}

fn directory(word: &str) -> Result<PathBuf, &'static str> {
    Path::new(word).is_dir().then(|| word.into()).ok_or("there is no such directory")
}

fn replacement(word: &str) -> Result<Replacement, &'static str> {
    let (old, new) = word.split_once('=').ok_or("write the old and the new prefix as OLD=NEW")?;
    Ok(Replacement { old: old.into(), new: directory(new)? })
}
