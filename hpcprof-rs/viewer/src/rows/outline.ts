// The rows of an arrangement as they stand on screen.

import { type Open, openRows } from "./open.ts";
import type { Arrangement, Row } from "./row.ts";

/** The hot path goes on while one child has this much of its parent. */
const HOT_SHARE = 0.5;

export type Measure = (row: Row) => number;

export interface Entry {
  row: Row;
  depth: number;
  parent: Entry | null;
  /** What is open under it, if it is open itself. */
  open: Open | undefined;
}

/** The rows from the top down to an entry's. */
export function rowsOf(entry: Entry | null | undefined): Row[] {
  const rows = [];
  for (let step = entry; step; step = step.parent) rows.push(step.row);
  return rows.reverse();
}

/** The open rows from top to bottom, without those that `shown` rejects. */
export function outline(
  roots: Row[],
  top: Open,
  order: (a: Row, b: Row) => number,
  shown: (row: Row) => boolean,
): Entry[] {
  const lastFirst = (rows: Row[], level: Open, parent: Entry | null): Entry[] =>
    rows
      .filter(shown)
      .sort(order)
      .reverse()
      .map((row) => ({
        row,
        depth: parent ? parent.depth + 1 : 0,
        parent,
        open: level.get(row.key),
      }));
  const list = [];
  const waiting = lastFirst(roots, top, null);
  for (let entry = waiting.pop(); entry; entry = waiting.pop()) {
    list.push(entry);
    if (!entry.open) continue;
    for (const child of lastFirst(entry.row.children(), entry.open, entry)) waiting.push(child);
  }
  return list;
}

/** Follows the costliest rows below some that lead down from the top. */
export function hotPath(roots: Row[], from: Row[], total: Measure): Row[] {
  const path = [...from];
  for (;;) {
    const last = path.at(-1);
    const children = last?.children() ?? roots;
    if (children.length === 0) return path;
    const hottest = children.reduce((a, b) => (total(b) > total(a) ? b : a));
    const isSplit = last && path.length > from.length && total(hottest) < HOT_SHARE * total(last);
    if (isSplit) return path;
    path.push(hottest);
  }
}

/** What a table shows before the user has opened anything. */
export function openAtFirst({ roots, opening }: Arrangement, total: Measure): Open {
  const top: Open = new Map();
  if (opening === "hot path") openRows(top, hotPath(roots, [], total));
  if (opening === "every root") for (const root of roots) openRows(top, [root]);
  return top;
}
