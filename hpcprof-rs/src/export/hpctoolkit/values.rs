//! `profile.db` and `cct.db`: the same sparse values, arranged by thread and by context.

use super::image::{Image, fields};
use super::metrics::{PROPAGATIONS, value_id};
use super::{Export, GLOBAL_CONTEXT, context_number, threads};
use crate::analysis::reported;
use crate::export::propagation::propagate;
use crate::model::{ContextId, MetricId, Scope, Table, Values};
use anyhow::Result;
use std::collections::BTreeMap;

const PROFILE_SIZE: usize = 48;
const CONTEXT_SIZE: usize = 32;
const IS_SUMMARY: u64 = 1;

pub struct Files {
    pub by_thread: Vec<u8>,
    pub by_context: Vec<u8>,
    /// The contexts that have any value. Hatchet fails on others, so they are left out.
    pub measured: Table<ContextId, bool>,
}

/// A context's number, a value's id and the value.
type Cell = (u32, u16, f64);
/// For each value id of a context, the profiles that have such a value, and those values.
type Column = BTreeMap<u16, Vec<(u32, f64)>>;

pub fn build(export: &Export) -> Result<Files> {
    let profile = export.profile;
    let mut image = Image::new(b"prof", 2);
    let mut tuples = Vec::new();
    image.section(1, 0, |image| {
        tuples = threads::identify(export, image);
        Vec::new()
    });

    let summary = cells(export, |metric| Ok(profile.totals(metric, export.selection)?.values()))?;
    let mut profiles = [thread_block(&summary, &mut image), fields![0_u64, IS_SUMMARY]].concat();
    let mut columns = vec![Column::new(); profile.tree.len() + 1];
    for ((&thread, tuple), number) in export.threads.iter().zip(tuples).zip(1..) {
        let cells =
            cells(export, |metric| profile.part_in_totals(thread, metric, export.selection))?;
        profiles.extend([thread_block(&cells, &mut image), fields![tuple, 0_u64]].concat());
        for (context, id, value) in cells {
            columns[context as usize].entry(id).or_default().push((number, value));
        }
    }
    image.array_section(0, PROFILE_SIZE, &profiles);
    let by_thread = image.finish(b"_prof.db");

    let is_measured = |id| !columns[context_number(id) as usize].is_empty();
    let measured = profile.tree.ids().map(is_measured).collect();
    let mut image = Image::new(b"ctxt", 1);
    let contexts: Vec<_> =
        columns.into_iter().flat_map(|it| context_block(it, &mut image)).collect();
    image.array_section(0, CONTEXT_SIZE, &contexts);
    Ok(Files { by_thread, by_context: image.finish(b"__ctx.db"), measured })
}

/// In order of context, then of id.
fn cells(export: &Export, read: impl Fn(MetricId) -> Result<Values>) -> Result<Vec<Cell>> {
    let tree = &export.profile.tree;
    let mut cells = Vec::new();
    for (position, &metric) in export.metrics.iter().enumerate() {
        let (values, unit) = (read(metric)?, export.profile.metrics[metric].unit);
        for (index, propagation) in PROPAGATIONS.iter().enumerate() {
            let passes_up = |context: ContextId| (propagation.passes_up)(tree[context].scope);
            let is_loop = |context: ContextId| matches!(tree[context].scope, Scope::Loop(_));
            let mut sums = propagate(tree, &values, passes_up);
            if propagation.parts_loops {
                sums.retain(|&context, _| !is_loop(context));
                let own = propagate(tree, &values, |it| passes_up(it) && !is_loop(it));
                sums.extend(own.into_iter().filter(|it| is_loop(it.0)));
            }
            for (context, sum) in sums {
                let (id, value) = (value_id(position, index), reported(sum, unit));
                cells.push((context_number(context), id, value));
                if context == ContextId::ROOT && passes_up(context) {
                    cells.push((GLOBAL_CONTEXT, id, value));
                }
            }
        }
    }
    cells.sort_unstable_by_key(|&(context, id, _)| (context, id));
    Ok(cells)
}

fn thread_block(cells: &[Cell], image: &mut Image) -> Vec<u8> {
    let groups = cells.chunk_by(|a, b| a.0 == b.0).map(|group| {
        (group[0].0.to_le_bytes(), group.iter().map(|&(_, id, value)| (id.to_le_bytes(), value)))
    });
    block(groups, image)
}

fn context_block(column: Column, image: &mut Image) -> Vec<u8> {
    let groups = column.iter().map(|(id, values)| {
        (id.to_le_bytes(), values.iter().map(|&(profile, value)| (profile.to_le_bytes(), value)))
    });
    block(groups, image)
}

/// Adds keyed values and an index to where each group of them starts. Returns the block's header.
fn block<const OUTER: usize, const INNER: usize>(
    groups: impl Iterator<Item = ([u8; OUTER], impl Iterator<Item = ([u8; INNER], f64)>)>,
    image: &mut Image,
) -> Vec<u8> {
    let (mut values, mut index) = (Vec::new(), Vec::new());
    let (mut value_count, mut group_count) = (0_u64, 0_u64);
    for (key, group) in groups {
        index.extend(key.into_iter().chain(value_count.to_le_bytes()));
        group_count += 1;
        for (key, value) in group {
            values.extend(key.into_iter().chain(value.to_le_bytes()));
            value_count += 1;
        }
    }
    fields![value_count, image.put(&values), group_count, image.put(&index)]
}
