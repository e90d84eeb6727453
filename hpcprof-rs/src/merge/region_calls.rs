//! Puts the call that opens an OpenMP region at its directive.
//!
//! GCC gives that call no line, so it seems to belong to whatever code comes before it: an inlined
//! function, say, or the previous region. The region's own function knows better.

use super::names::Places;
use super::survey::{Address, Step, Survey};
use crate::model::Marker;
use crate::symbolize::{Level, Place, Routine};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Outlined functions must still have their hosts' names.
pub fn correct(survey: &Survey, places: &mut Places) {
    // `None` for a call that opens several regions.
    let mut regions = FxHashMap::<Address, Option<Arc<Routine>>>::default();
    for &(caller, step) in &survey.paths {
        let mut callers = survey.steps(caller);
        if let Step::Code(body) = step
            && callers.next() == Some(Step::Marker(Marker::OpenMpRegion))
            && let Some(Step::Code(opener)) = callers.next()
            && let Some(region) = places[&body].routines().next().filter(|it| it.is_outlined())
        {
            let known = regions.entry(opener).or_insert_with(|| Some(region.clone()));
            known.take_if(|known| known != region);
        }
    }
    for (opener, region) in regions {
        region.and_then(|region| move_to_directive(&mut places[&opener], &region));
    }
}

fn move_to_directive(opener: &mut Place, region: &Routine) -> Option<()> {
    let directive = region.definition.clone().filter(|_| opener.tail_caller.is_none())?;
    let host = opener.levels.iter().rposition(
        |level| matches!(level, Level::Function(it) | Level::Inlined(it) if it.name == region.name),
    )?;
    let line = opener.levels[host..].iter().position(|level| matches!(level, Level::Line(_)))?;
    opener.levels.truncate(host + line);
    opener.levels.push(Level::Line(directive));
    Some(())
}
