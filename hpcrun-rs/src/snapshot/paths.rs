//! Shares each call site's exact counts out among the whole paths of the calls that were drawn there.
//!
//! A site's counts lie under `[any caller]`. Its drawn calls end in the same copy of its name. Each key,
//! such as a size class, goes by its own draws if it has any.

use super::tree::{Cell, Tree};
use std::collections::BTreeMap;

pub fn share_out(tree: &Tree, cells: Vec<Cell>) -> Vec<Cell> {
    let mut sites = BTreeMap::<u32, [Vec<Cell>; 2]>::new();
    for name in
        cells.iter().filter(|it| tree.is_call_site(it.node)).filter_map(|it| tree.name(it.node))
    {
        sites.entry(name).or_default();
    }
    let mut shared = Vec::with_capacity(cells.len());
    for cell in cells {
        match tree.name(cell.node).and_then(|name| sites.get_mut(&name)) {
            Some([exact, _]) if tree.is_call_site(cell.node) => exact.push(cell),
            Some([_, drawn]) => drawn.push(cell),
            None => shared.push(cell),
        }
    }
    for [exact, drawn] in sites.into_values() {
        let first_kind = drawn.iter().map(|it| it.kind.0).min();
        for cell in exact {
            let choices: [&dyn Fn(&Cell) -> bool; 3] = [
                &|it| it.kind == cell.kind && it.key == cell.key,
                &|it| it.kind == cell.kind,
                &|it| Some(it.kind.0) == first_kind,
            ];
            match choices.iter().find(|is_like| drawn.iter().any(is_like)) {
                Some(is_like) => divide(&cell, drawn.iter().filter(|it| is_like(it)), &mut shared),
                None => shared.push(cell),
            }
        }
    }
    shared
}

fn divide<'a>(exact: &Cell, drawn: impl Iterator<Item = &'a Cell> + Clone, shares: &mut Vec<Cell>) {
    let amounts = in_proportion(exact.amount, drawn.clone().map(|it| it.amount));
    let share = |(path, amount): (&Cell, u64)| Cell {
        node: path.node,
        amount,
        key: exact.key.clone(),
        ..*exact
    };
    shares.extend(drawn.zip(amounts).map(share));
}

/// The parts of `whole` for these weights. Rounding the running sum leaves no remainder.
pub fn in_proportion(
    whole: u64,
    weights: impl Iterator<Item = u64> + Clone,
) -> impl Iterator<Item = u64> {
    let all = u128::from(weights.clone().fold(0, u64::saturating_add).max(1));
    let (mut seen, mut given) = (0_u64, 0);
    weights.map(move |weight| {
        seen = seen.saturating_add(weight);
        let due = ((u128::from(seen) * u128::from(whole) + all / 2) / all) as u64;
        due - std::mem::replace(&mut given, due)
    })
}
