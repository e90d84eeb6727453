// A part of the matrix, in as many squares as a screen tells apart.

import { at } from "./at.ts";
import type { Measure } from "./schema.ts";

/** A square then has four pixels on a small screen, so a lone one is seen. */
const MOST_SQUARES = 128;
const MOST_LISTED = 12;

/** The first rank of the rows and of the columns, and how many ranks each have. */
export interface Area {
  row: number;
  column: number;
  span: number;
}

export interface Squares extends Area {
  ranksPerSquare: number;
  side: number;
  /** Row by row. */
  values: Float64Array;
  /** The largest cells, with the first rank of their row and column. */
  largest: [row: number, column: number, value: number][];
}

/** The area is moved and widened to whole squares within the matrix. A span of 0 is all of it. */
export function squaresOf({ cells, ranksPerCell }: Measure, ranks: number, area: Area): Squares {
  const wanted = Math.min(area.span || ranks, ranks);
  const ranksPerSquare = Math.max(2 ** Math.ceil(Math.log2(wanted / MOST_SQUARES)), ranksPerCell);
  const side = Math.ceil(wanted / ranksPerSquare);
  const last = Math.ceil(ranks / ranksPerSquare) - side;
  const first = (rank: number): number =>
    ranksPerSquare * Math.min(Math.floor(rank / ranksPerSquare), last);
  const [row, column, span] = [first(area.row), first(area.column), side * ranksPerSquare];
  const values = new Float64Array(side * side);
  const inside: Squares["largest"] = [];
  for (const [from, distance, value] of cells) {
    const [y, x] = [from - row, from + distance - column];
    if (Math.min(x, y) < 0 || Math.max(x, y) >= span) continue;
    const index = Math.floor(y / ranksPerSquare) * side + Math.floor(x / ranksPerSquare);
    values[index] = at(values, index) + value;
    inside.push([from, from + distance, value]);
  }
  const largest = inside.sort((a, b) => b[2] - a[2]).slice(0, MOST_LISTED);
  return { row, column, span, ranksPerSquare, side, values, largest };
}

/** An area with a pair of ranks near its middle. */
export function around(row: number, column: number, span: number): Area {
  const first = (rank: number): number => Math.max(rank - Math.floor(span / 2), 0);
  return { row: first(row), column: first(column), span };
}
