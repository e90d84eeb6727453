//! Chooses the rows of a top-down view that a screen has room for.

use super::tree::Drawn;
use crate::analysis::views::Row;

/// An address that a named caller stands for is shown as well from this share of the total on.
const HOT_ADDRESS: f64 = 0.1;

struct Outline<'a> {
    rows: &'a [Row],
    /// Each row's nearest caller that has a name. A bare address tells the reader nothing.
    callers: Vec<Option<usize>>,
    /// Its own cost, with that of the unnamed code in its library that it stands for.
    own: Vec<f64>,
}

/// At most `room` rows. Rows where time is spent or paths part come first, so that no depth of
/// callers can push the hot spot off the screen.
pub fn fit(rows: &[Row], room: usize) -> Vec<Drawn<'_>> {
    let mut path: Vec<usize> = Vec::new();
    let mut parents = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        path.truncate(row.depth);
        parents.push(path.last().copied());
        path.push(index);
    }
    let outline = Outline::new(rows, &parents);
    let mut costs: Vec<_> = rows.iter().map(|row| row.inclusive).collect();
    costs.sort_by(f64::total_cmp);
    let crowded = |&least: &f64| outline.telling(least).len() > (room * 3).div_ceil(5);
    let least = costs.get(costs.partition_point(crowded)).or(costs.last()).copied().unwrap_or(0.0);
    let mut chosen = outline.by_priority(least);
    chosen.truncate(room);
    chosen.sort_unstable();

    let mut depths = vec![None; rows.len()];
    let drawn = chosen.into_iter().map(|index| {
        let mut ancestors = std::iter::successors(parents[index], |&above| parents[above]);
        let depth = ancestors.find_map(|above| depths[above]).map_or(0, |depth: usize| depth + 1);
        depths[index] = Some(depth);
        let after_gap = parents[index].is_some_and(|parent| depths[parent].is_none());
        Drawn { row: &rows[index], depth, after_gap }
    });
    drawn.collect()
}

impl<'a> Outline<'a> {
    fn new(rows: &'a [Row], parents: &[Option<usize>]) -> Self {
        let (mut callers, mut own) = (Vec::<Option<usize>>::new(), vec![0.0; rows.len()]);
        for (index, row) in rows.iter().enumerate() {
            let named = |it: usize| if rows[it].unnamed { callers[it] } else { Some(it) };
            let caller = parents[index].and_then(named);
            let host = caller.filter(|&it| row.unnamed && rows[it].module == row.module);
            own[host.unwrap_or(index)] += row.exclusive;
            callers.push(caller);
        }
        Self { rows, callers, own }
    }

    /// Of the rows that cost at least so much, those that do more than pass it on to one callee.
    fn telling(&self, least: f64) -> Vec<usize> {
        let is_hot = |index: usize| self.own[index] >= least;
        let is_costly = |&index: &usize| match &self.rows[index] {
            Row { unnamed: true, .. } => is_hot(index),
            named => named.inclusive >= least,
        };
        let costly = || (0..self.rows.len()).filter(is_costly);
        let mut callees = vec![0; self.rows.len()];
        costly().filter_map(|index| self.callers[index]).for_each(|caller| callees[caller] += 1);
        costly().filter(|&index| callees[index] != 1 || is_hot(index)).collect()
    }

    /// The telling rows, then their callers, and last the hot addresses that those stand for.
    fn by_priority(&self, least: f64) -> Vec<usize> {
        let rows = self.rows;
        let mut distances = vec![f64::INFINITY; rows.len()];
        self.telling(least).into_iter().for_each(|index| distances[index] = 0.0);
        for (index, caller) in self.callers.iter().enumerate().rev() {
            if let Some(caller) = *caller {
                distances[caller] = distances[caller].min(distances[index] + 1.0);
            }
        }
        // A root, or the call by which a library is entered, is a name that the reader knows.
        let is_entry = |index: usize| {
            self.callers[index].is_none_or(|caller| rows[caller].module != rows[index].module)
        };
        let total: f64 = rows.iter().filter(|row| row.depth == 0).map(|row| row.inclusive).sum();
        let is_hot = |row: &Row| row.exclusive >= least.max(HOT_ADDRESS * total);
        // With the square, a long chain of callers cannot take all the room.
        let priority = |index: usize| match (distances[index], &rows[index]) {
            (0.0, row) => Some((2, row.inclusive)),
            (f64::INFINITY, row) => is_hot(row).then_some((0, row.exclusive)),
            (_, row) if is_entry(index) => Some((1, row.inclusive)),
            (distance, row) => Some((1, row.inclusive / distance.powi(2))),
        };
        let mut ranked = Vec::from_iter((0..rows.len()).filter_map(|it| Some((priority(it)?, it))));
        ranked.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        ranked.into_iter().map(|(_, index)| index).collect()
    }
}
