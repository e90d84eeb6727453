// The stretch of the run that the timeline shows, and the part of each cost that lies within it.

import { at } from "./at.ts";
import type { Page, Slices } from "./schema.ts";
import type { Filter, Tree } from "./tree.ts";

/** Whole slices of the timeline. */
export interface Stretch {
  first: number;
  end: number;
}

/** Keeps a bound that is on a slice's edge, but for rounding, from taking in the next slice. */
const SLACK = 1e-6;

/** The slices that cover these shares of the time, or `null` if those are all. */
export function stretchOf({ times }: Page, left: number, right: number): Stretch | null {
  if (!times || left >= right) return null;
  const slices = times.length / times.slice;
  const first = Math.floor(left * slices + SLACK);
  const end = Math.max(Math.ceil(Math.min(right, 1) * slices - SLACK), first + 1);
  return first >= slices || (first === 0 && end >= slices) ? null : { first, end };
}

export function within(tree: Tree, slices: Slices, { first, end }: Stretch): Filter {
  return (metric) => {
    const rows = slices.metrics[metric];
    if (!rows) return null;
    const parts = new Float64Array(tree.size).fill(-1);
    rows.forEach(([start, weights], row) => {
      let [inside, all] = [0, 0];
      weights.forEach((weight, index) => {
        all += weight;
        if (first <= start + index && start + index < end) inside += weight;
      });
      parts[at(slices.contexts, row)] = all > 0 ? inside / all : 0;
    });
    for (let context = 0; context < tree.size; context++) {
      if (at(parts, context) < 0) parts[context] = at(parts, tree.parent(context));
    }
    return parts;
  };
}
