//! Finds the very file that ran, and its separate debug file.

use super::elf::{Elf, path_of};
use super::missing::{Cause, Loss, Missing, Obstacle};
use super::{Recorded, Search, debuginfod};
use crate::model::ModuleRole;
use libsampler::functions::{ElfFile, FunctionTable};
use libsampler::profile::Identity;
use std::path::PathBuf;

pub struct Binary {
    /// The file that ran, or a copy of it.
    pub image: Option<Elf>,
    pub debug: Option<Elf>,
    /// These need no mapping, so they are there even if the files are too large for one.
    pub functions: FunctionTable,
    pub is_linked_by_gold: bool,
    pub missing: Option<Missing>,
}

struct Found {
    path: PathBuf,
    file: ElfFile,
}

impl Binary {
    pub fn find(module: &Recorded, search: &Search) -> Self {
        let paths: Vec<_> =
            module.paths.iter().flat_map(|it| search.candidates(path_of(it))).collect();
        let image = first(&paths, |it| it.file.has_identity(&module.identity));
        let debug = match &image {
            Some(image) if image.file.has_dwarf() => None,
            _ => by_build_id(module, &paths, search)
                .or_else(|| by_link(image.as_ref()?, module, search))
                .or_else(|| from_server(module)),
        };
        let found = [image.as_ref(), debug.as_ref()];
        let [image, debug] = found.map(|it| it.map(|found| &found.file));
        let functions = FunctionTable::read(image, debug);
        let mapped = found.map(|it| Elf::open(&it?.path));

        let unmapped = found.iter().zip(&mapped).filter(|(_, mapped)| mapped.is_none());
        let unmapped = Vec::from_iter(unmapped.filter_map(|(it, _)| Some((*it)?.path.clone())));
        let obstacle = Obstacle::among(&unmapped).map(|(_, obstacle)| obstacle);
        let is_absent = image.is_none() && debug.is_none();
        let cause = match obstacle.or_else(|| Obstacle::of(functions.as_ref().err()?)) {
            Some(obstacle) => Some(Cause::Unreadable(obstacle)),
            None => is_absent.then(|| why_absent(&paths, &module.identity)),
        };
        let has_names = !module.functions.is_empty() || !is_absent && functions.is_ok();
        let loss = if has_names { Loss::Lines } else { Loss::Names };
        let missing = cause.filter(|cause| is_worth_a_warning(module, loss, cause));
        let missing = missing.map(|cause| Missing { loss, cause, module: module.describe() });

        let is_linked_by_gold = image.or(debug).is_some_and(ElfFile::is_linked_by_gold);
        let ([image, debug], functions) = (mapped, functions.unwrap_or_default());
        Self { image, debug, functions, is_linked_by_gold, missing }
    }

    pub fn files(&self) -> impl Iterator<Item = &Elf> {
        self.image.iter().chain(&self.debug)
    }
}

fn first(paths: &[PathBuf], is_right: impl Fn(&Found) -> bool) -> Option<Found> {
    let open = |path: &PathBuf| Some(Found { file: ElfFile::open(path).ok()?, path: path.clone() });
    paths.iter().filter_map(open).find(is_right)
}

/// The file that ran may be a stripped version of one of the `copies`.
fn by_build_id(module: &Recorded, copies: &[PathBuf], search: &Search) -> Option<Found> {
    let paths = [&search.by_build_id(module.build_id()?), copies].concat();
    first(&paths, |it| it.file.has_identity(&module.identity) && it.file.has_dwarf())
}

fn by_link(image: &Found, module: &Recorded, search: &Search) -> Option<Found> {
    let (name, checksum) = image.file.debug_link()?;
    first(&search.by_debug_link(&image.path, &name), |it| match module.build_id() {
        Some(_) => it.file.has_identity(&module.identity) && it.path != image.path,
        None => Elf::open(&it.path).is_some_and(|file| crc32fast::hash(&file.bytes) == checksum),
    })
}

fn from_server(module: &Recorded) -> Option<Found> {
    let id = module.build_id().filter(|_| module.role != ModuleRole::Agent)?;
    first(&[debuginfod::debug_file(id)?], |it| it.file.has_identity(&module.identity))
}

fn why_absent(paths: &[PathBuf], identity: &Identity) -> Cause {
    let unopened = paths.iter().find_map(|path| Obstacle::of(&ElfFile::open(path).err()?));
    match (unopened, identity) {
        (Some(obstacle), _) => Cause::Unreadable(obstacle),
        _ if !paths.iter().any(|path| path.is_file()) => Cause::NotFound,
        (_, Identity::BuildId(_)) => Cause::Rebuilt,
        (_, Identity::File { .. }) => Cause::Changed,
        (_, Identity::Unknown) => Cause::Unidentified,
    }
}

/// A binary that is merely absent, as on another machine, is missed only if it had more to tell.
fn is_worth_a_warning(module: &Recorded, loss: Loss, cause: &Cause) -> bool {
    let is_missed = match cause {
        _ if loss == Loss::Names => true,
        Cause::NotFound | Cause::Unidentified => module.had_debug_information,
        Cause::Rebuilt | Cause::Changed | Cause::Unreadable(_) => true,
    };
    is_missed && matches!(module.role, ModuleRole::Library | ModuleRole::Executable)
}
