//! The code that a user would change: the nearest to a cost that is not a library's.

use super::Analysis;
use super::calls::CallId;
use super::phrases::placed;
use crate::model::{ContextId, FunctionKind, Location, Scope};
use indexmap::IndexMap;

/// Source files of installed headers and packages have one of these in their paths.
const INSTALLED: [&str; 6] =
    ["/usr/include/", "/include/c++/", "/lib/python", "/rustc/", "<frozen ", "<__array_function__"];

#[derive(Clone, Debug)]
pub struct Culprit {
    pub call: CallId,
    /// `main > write_rows`
    pub name: String,
    /// The line that leads on to the cost.
    pub place: Option<String>,
}

impl std::fmt::Display for Culprit {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&placed(&self.name, self.place.as_deref()))
    }
}

impl Analysis<'_> {
    /// The innermost line of the user's own source, or else the innermost function that has a name.
    /// `None` if the path is not known.
    pub fn culprit(&self, context: ContextId) -> Option<Culprit> {
        let (profile, tree) = (self.profile, &self.profile.tree);
        let shown = || {
            tree.ancestry(context).filter(|&id| {
                let fold = self.folding.contexts[id];
                fold.shown == id && !fold.system
            })
        };
        let is_own = |line: &Location| {
            !INSTALLED.iter().any(|it| profile.files[line.file].path.contains(it))
        };
        let has_name = |&id: &ContextId| {
            tree[id]
                .scope
                .function()
                .is_some_and(|it| profile.functions[it].kind != FunctionKind::Unnamed)
        };
        let line = shown().find(|&id| matches!(&tree[id].scope, Scope::Line(line) if is_own(line)));
        let any_function =
            || tree.ancestry(context).find(|&id| tree[id].scope.function().is_some());
        let call =
            self.tree.of_context[line.or_else(|| shown().find(has_name)).or_else(any_function)?];
        let place = line.and_then(|id| profile.location(id)).map(|it| profile.place(it));
        Some(Culprit { call, name: self.with_caller(call), place })
    }

    /// Sums amounts by their culprits, the largest first.
    pub fn by_culprit(
        &self,
        amounts: impl IntoIterator<Item = (ContextId, f64)>,
    ) -> Vec<(Culprit, f64)> {
        let mut sums = IndexMap::<String, (Culprit, f64)>::new();
        for (context, amount) in amounts {
            if let Some(culprit) = self.culprit(context) {
                sums.entry(culprit.to_string()).or_insert((culprit, 0.0)).1 += amount;
            }
        }
        let mut sums = Vec::from_iter(sums.into_values());
        sums.sort_by(|a, b| b.1.total_cmp(&a.1));
        sums
    }
}
