//! The tree of contexts, in columns.

use crate::model::*;
use libsampler::profile::Damage;
use libsampler::profile::column::{Column, pack};
use prost::{Message, bytes::Bytes};

const ROOT: u64 = 0;
const FUNCTION: u64 = 1;
const INLINED: u64 = 2;
const LOOP_AT_LINE: u64 = 3;
const LOOP_AT_OFFSET: u64 = 4;
const LINE: u64 = 5;
const MARKER: u64 = 6;
const PARTIAL: u64 = 7;
const ANY_CALLER: u64 = 8;

#[derive(Message)]
pub struct Contexts {
    /// How many places before the context its parent is, or 0 for the root.
    #[prost(bytes = "bytes", tag = 1)]
    parents: Bytes,
    /// Three numbers for each context: the kind of its scope, and two that say which it is.
    #[prost(bytes = "bytes", tag = 2)]
    scopes: Bytes,
    /// The words of markers and of partial roots.
    #[prost(string, repeated, tag = 3)]
    labels: Vec<String>,
}

impl Contexts {
    pub fn new(profile: &Profile) -> Self {
        let mut labels = profile.labels.clone();
        let known = Marker::KNOWN.map(|(marker, it)| (marker, labels.push(it.describe().into())));
        let at_line = |kind, at: Location| [kind, at.file.0.into(), at.line.into()];
        let scope = |context: &Context| match context.scope {
            Scope::Root => [ROOT, 0, 0],
            Scope::Function(id) => [FUNCTION, id.0.into(), 0],
            Scope::Inlined(id) => [INLINED, id.0.into(), 0],
            Scope::Loop(Loop::At(at)) => at_line(LOOP_AT_LINE, at),
            Scope::Loop(Loop::Offset(offset)) => [LOOP_AT_OFFSET, offset, 0],
            Scope::Line(at) => at_line(LINE, at),
            Scope::Marker(Marker::Other(label)) => [MARKER, label.0.into(), 0],
            Scope::Marker(marker) => {
                let (_, label) = known.iter().find(|it| it.0 == marker).expect("it is not `Other`");
                [MARKER, label.0.into(), 0]
            }
            Scope::Partial(label) => [PARTIAL, label.0.into(), 0],
            Scope::AnyCaller => [ANY_CALLER, 0, 0],
        };
        let distance = |(id, it): (ContextId, &Context)| it.parent.map_or(0, |it| id.0 - it.0);
        Self {
            parents: pack(profile.tree.entries().map(distance)),
            scopes: pack(profile.tree.iter().flat_map(scope)),
            labels: labels.to_vec(),
        }
    }

    pub fn read(self) -> Result<(Tree, Table<LabelId, String>), Damage> {
        let [mut parents, mut scopes] = [&self.parents, &self.scopes].map(|it| Column::new(it));
        let mut contexts = Vec::with_capacity(parents.len());
        while !parents.is_empty() {
            let (id, distance) = (contexts.len() as u32, parents.take()?);
            let parent = ContextId(id.checked_sub(distance).ok_or(Damage::Malformed)?);
            let (parent, scope) = ((distance > 0).then_some(parent), self.scope(&mut scopes)?);
            contexts.push(Context { scope, parent, end: ContextId(id + 1) });
        }
        let mut tree = Tree::from(contexts);
        tree.extend_ends();
        Ok((tree, self.labels.into()))
    }

    fn scope(&self, column: &mut Column) -> Result<Scope, Damage> {
        let (kind, first, line): (u64, u64, u32) = (column.take()?, column.take()?, column.take()?);
        let id = u32::try_from(first).unwrap_or(u32::MAX);
        let at = Location { file: FileId(id), line };
        Ok(match kind {
            ROOT => Scope::Root,
            FUNCTION => Scope::Function(FunctionId(id)),
            INLINED => Scope::Inlined(FunctionId(id)),
            LOOP_AT_LINE => Scope::Loop(Loop::At(at)),
            LOOP_AT_OFFSET => Scope::Loop(Loop::Offset(first)),
            LINE => Scope::Line(at),
            MARKER => {
                let known = self.labels.get(id as usize).and_then(|words| Marker::known_as(words));
                Scope::Marker(known.unwrap_or(Marker::Other(LabelId(id))))
            }
            PARTIAL => Scope::Partial(LabelId(id)),
            ANY_CALLER => Scope::AnyCaller,
            _ => return Err(Damage::Malformed),
        })
    }
}
