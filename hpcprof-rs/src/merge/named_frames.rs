//! Numbers the functions, files and labels of the frames that came with their names.

use super::survey::Survey;
use crate::model::*;
use crate::printable::printable;
use crate::symbolize::{Routine, demangle};
use libsampler::profile::{self as recorded, FrameKind, NamedFrame};
use rustc_hash::FxHashMap;

/// A function or marker, and the line within it.
pub type Scopes = (Scope, Option<Location>);

/// The scopes of each of the survey's named frames.
pub fn scopes(survey: &Survey, profile: &mut Profile) -> Vec<Scopes> {
    let mut sorted = Vec::from_iter(survey.named_frames.iter().enumerate());
    sorted.sort_by_key(|&(_, frame)| (built_in_order(frame), frame));
    let files = profile.files.entries().map(|(id, file)| (file.path.clone(), id)).collect();
    let mut tables =
        Tables { profile, files, functions: Default::default(), labels: Default::default() };
    let mut scopes = vec![(Scope::Root, None); sorted.len()];
    sorted.into_iter().for_each(|(index, frame)| scopes[index] = tables.scopes(frame));
    scopes
}

/// Siblings of equal cost are listed in this order.
fn built_in_order(frame: &NamedFrame) -> usize {
    let markers = recorded::Marker::ALL.iter().map(|it| it.describe());
    let words = markers.chain(recorded::Partial::ALL.iter().map(|it| it.describe()));
    words.take_while(|&words| *words != *frame.name).count()
}

struct Tables<'a> {
    profile: &'a mut Profile,
    files: FxHashMap<String, FileId>,
    functions: FxHashMap<(String, Option<FileId>, u32), FunctionId>,
    labels: FxHashMap<String, LabelId>,
}

impl Tables<'_> {
    fn scopes(&mut self, frame: &NamedFrame) -> Scopes {
        let name = printable(&*frame.name);
        match frame.kind {
            FrameKind::Marker => (Scope::Marker(Marker::Other(self.label(name))), None),
            FrameKind::Partial => (Scope::Partial(self.label(name)), None),
            FrameKind::Kernel => {
                let Routine { name, full_name, .. } = demangle(frame.name.as_bytes());
                let (kind, module, definition) = (FunctionKind::Kernel, None, None);
                let kernel = Function { name, full_name, kind, module, definition };
                (Scope::Function(self.profile.functions.push(kernel)), None)
            }
            FrameKind::Function | FrameKind::Operation => {
                let file = frame.file.as_deref().map(|path| self.file(printable(path)));
                let at = |line| Some(Location { file: file.filter(|_| line > 0)?, line });
                let entry = self.functions.entry((name, file, frame.first_line));
                let function = entry.or_insert_with_key(|(name, ..)| {
                    self.profile.functions.push(Function {
                        name: name.clone(),
                        full_name: name.clone(),
                        kind: FunctionKind::Named,
                        module: None,
                        definition: at(frame.first_line),
                    })
                });
                (Scope::Function(*function), at(frame.line))
            }
        }
    }

    fn file(&mut self, path: String) -> FileId {
        *self.files.entry(path).or_insert_with_key(|path| {
            self.profile.files.push(SourceFile { path: path.clone(), edited_since_run: false })
        })
    }

    fn label(&mut self, words: String) -> LabelId {
        *self
            .labels
            .entry(words)
            .or_insert_with_key(|words| self.profile.labels.push(words.clone()))
    }
}
