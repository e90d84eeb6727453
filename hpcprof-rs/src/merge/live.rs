//! Names the code of live records. They are small, so they stay in memory and need no store.

use super::survey::Survey;
use super::translate::Translator;
use crate::model::{ContextId, Profile};
use crate::symbolize::Search;
use libsampler::profile::Process;

/// Returns a profile that has only a tree and its names. The records' positions and values then
/// refer to its contexts. Each record has one track.
pub fn name(records: &mut [Process], search: &Search) -> Profile {
    let mut survey = Survey::default();
    for record in &mut *records {
        survey.add_tables(record.modules.clone(), &record.metrics, &record.tracks);
    }
    let mut profile = Profile::default();
    let translator = Translator::new(survey, records.len(), search, &mut profile);
    for record in records {
        let modules = translator.modules_of(record).unwrap_or_default();
        let contexts = record.tracks.first().and_then(|it| translator.contexts_of(it, &modules));
        let contexts = contexts.unwrap_or_default();
        let values = record.tracks.iter_mut().take(1).flat_map(|track| &mut track.values);
        let positions = record.positions.iter_mut().flat_map(|position| position.nodes_mut());
        renumber(values.map(|value| &mut value.node).chain(positions), &contexts);
    }
    profile
}

/// Replaces each node by its context.
pub fn renumber<'a>(nodes: impl Iterator<Item = &'a mut u32>, contexts: &[ContextId]) {
    nodes.for_each(|node| *node = contexts.get(*node as usize).unwrap_or(&ContextId::ROOT).0);
}
