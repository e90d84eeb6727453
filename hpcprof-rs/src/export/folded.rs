//! `root;...;leaf VALUE`, as flame graph tools read it.

use crate::model::{Combine, ContextId, MetricId, Profile, Selection, Table, Unit};
use anyhow::Result;
use std::collections::BTreeMap;
use std::io::Write;

const NANOSECONDS_PER_MICROSECOND: u128 = 1000;

/// A path of names. Contexts that differ only in lines, loops or overloads share one.
#[derive(Default)]
struct Row {
    amount: u128,
    callees: BTreeMap<String, usize>,
}

pub fn write(
    profile: &Profile,
    metric: MetricId,
    selection: Selection,
    out: &mut dyn Write,
) -> Result<()> {
    let rows = rows(profile, metric, selection)?;
    let divisor = match profile.metrics[metric].unit {
        Unit::Nanoseconds => NANOSECONDS_PER_MICROSECOND,
        Unit::Count | Unit::Bytes => 1,
    };
    // What rounding takes from one row goes to the next, so that the total stays right.
    let mut remainder = 0;
    let mut path = String::new();
    let mut pending = vec![(rows[0].callees.iter(), 0)];
    while let Some((callees, callers_length)) = pending.last_mut() {
        let Some((name, &row)) = callees.next() else {
            pending.pop();
            continue;
        };
        path.truncate(*callers_length);
        path.push_str(name);
        let amount = rows[row].amount + remainder;
        remainder = amount % divisor;
        if amount >= divisor {
            writeln!(out, "{path} {}", amount / divisor)?;
        }
        path.push(';');
        pending.push((rows[row].callees.iter(), path.len()));
    }
    Ok(())
}

/// The first row is the root's.
fn rows(profile: &Profile, metric: MetricId, selection: Selection) -> Result<Vec<Row>> {
    let totals = profile.totals(metric, selection)?;
    let mut rows = vec![Row::default()];
    let mut row_of = Table::<ContextId, usize>::default();
    for (id, context) in profile.tree.entries() {
        let mut row = context.parent.map_or(0, |parent| row_of[parent]);
        if context.scope.is_frame() && totals.inclusive[id].amount > 0 {
            // The format has no escapes, and Rust's `[u8; 4]` must not split a frame.
            let (name, new) = (profile.label(id).replace(';', ","), rows.len());
            row = *rows[row].callees.entry(name).or_insert(new);
            rows.resize_with(new.max(row + 1), Row::default);
        }
        let (so_far, own) = (rows[row].amount, u128::from(totals.exclusive[id].amount));
        rows[row].amount =
            if totals.combine == Combine::Max { so_far.max(own) } else { so_far + own };
        row_of.push(row);
    }
    Ok(rows)
}
