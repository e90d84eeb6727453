//! Tells a user whose program could use a device which flag would measure that.

use super::{INTERFACES, Interface};
use crate::agent::loader::redirect::Object;
use crate::agent::record::store;
use crate::agent::system::text::Text;
use core::sync::atomic::Ordering::Relaxed;

/// MPI's plug-ins load these libraries to look for devices, whatever the program does.
const SURVEYORS: [&str; 7] =
    ["hwloc_", "mca_", "libuct_", "libucm_", "libucc_", "libucx_", "libfabric"];

/// The interface that the object belongs to, the first time that the program has loaded it.
pub fn newly_loaded(object: Object) -> Option<&'static Interface> {
    let is_among = |object: Object, starts: &[&str]| {
        starts.iter().any(|start| object.file_name().starts_with(start.as_bytes()))
    };
    let interface = INTERFACES.into_iter().find(|it| is_among(object, it.libraries))?;
    // Each list of a scope starts with what `dlopen` was asked for.
    let mut openers = object.scope()?.lists().filter_map(<[_]>::first);
    let is_survey = openers.any(|&opener| is_among(opener, &SURVEYORS));
    (!is_survey && !interface.was_loaded.swap(true, Relaxed)).then_some(interface)
}

pub fn suggest(interface: &Interface) {
    let Interface { name, title, .. } = interface;
    note(&["The program loaded ", title, "; `-e gpu=", name, "` measures its kernels and copies"]);
}

pub fn note(parts: &[&str]) {
    store::note(Text::<512>::of(parts.iter().flat_map(|part| part.bytes())).as_bytes());
}
