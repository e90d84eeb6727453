//! Finds the binaries that one of several profiles knows better than another does.
//!
//! Debug information adds inlined calls and changes some names, which a comparison would take for
//! changes in the program.

use crate::model::{Module, ModuleRole, Profile, Scope, Table};
use std::collections::BTreeSet;

/// Each with whether it has debug information.
pub struct Modules(Vec<(Module, bool)>);

impl Modules {
    pub fn of(profile: &Profile) -> Self {
        let mut modules = Table::from_iter(profile.modules.iter().map(|it| (it.clone(), false)));
        for (id, context) in profile.tree.entries() {
            let module =
                || profile.functions[profile.tree[profile.tree.frame(id)].scope.function()?].module;
            if matches!(context.scope, Scope::Line(_))
                && let Some(module) = module()
            {
                modules[module].1 = true;
            }
        }
        Self(modules.to_vec())
    }

    /// The paths of those that have debug information here, and none in one of `all`.
    pub fn richer_than(&self, all: &[Self]) -> BTreeSet<String> {
        let is_richer = |module: &Module| {
            all.iter().any(|other| {
                // A script may have rebuilt a binary between two of its own commands.
                let others = other.0.iter().filter(|_| !std::ptr::eq(self, other));
                let mut poorer = others.filter(|(_, has_debug)| !has_debug);
                // Two builds of a program may have two names.
                let is_renamed = |it: &Module| {
                    [module.role, it.role] == [ModuleRole::Executable; 2]
                        && !self.has(it.name())
                        && !other.has_program_with_debug()
                };
                poorer.any(|(it, _)| it.name() == module.name() || is_renamed(it))
            })
        };
        let richer = self.0.iter().filter(|(module, has_debug)| *has_debug && is_richer(module));
        richer.map(|(module, _)| module.path.clone()).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(module, _)| module.name() == name)
    }

    fn has_program_with_debug(&self) -> bool {
        self.0.iter().any(|(module, has_debug)| *has_debug && module.role == ModuleRole::Executable)
    }
}
