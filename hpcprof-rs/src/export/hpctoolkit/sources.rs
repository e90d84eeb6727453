//! Copies of the source files, under the database's `src`.

use super::image::ascii;
use crate::model::{FileId, Profile, Table};
use anyhow::Result;
use std::fs;
use std::path::Path;

/// Returns the path of each file's copy within the database, for those that have one.
pub fn copy(profile: &Profile, folder: &Path) -> Result<Table<FileId, Option<String>>> {
    let copy = |id| -> Result<_> {
        let Some(text) = profile.source(id)? else { return Ok(None) };
        let inside = path_inside(&profile.files[id].path);
        let path = folder.join(&inside);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
        Ok(Some(inside))
    };
    profile.files.ids().map(copy).collect()
}

/// A `..` is renamed, so that no copy lands outside the database.
fn path_inside(path: &str) -> String {
    let parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
    parts
        .fold("src".into(), |path, part| path + "/" + &name(if part == ".." { "__" } else { part }))
}

/// Escapes can make it too long for a file system. Its end then stays, for the extension.
fn name(part: &str) -> String {
    const LONGEST: usize = 255;
    const KEPT: usize = 100;
    let name = ascii(part);
    match name.len() {
        0..=LONGEST => name.to_string(),
        len => format!("{:08x}-{}", crc32fast::hash(part.as_bytes()), &name[len - KEPT..]),
    }
}

#[test]
fn long_names_fit_and_stay_apart() {
    let [one, other] = ["а", "б"].map(|first| name(&format!("{first}{}.c", "ж".repeat(60))));
    assert!(one != other && one.len() <= 255 && one.ends_with(".c"));
}

#[test]
fn copies_stay_inside_the_database() {
    assert_eq!(path_inside("/a/./b.c"), "src/a/b.c");
    assert_eq!(path_inside("../../é.c"), r"src/__/__/\u{e9}.c");
}
