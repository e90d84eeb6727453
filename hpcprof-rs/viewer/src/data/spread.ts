// The cost of some contexts in each thread and rank.

import { at } from "./at.ts";
import type { Combine } from "./combine.ts";
import type { Page, Spread } from "./schema.ts";
import type { Tree } from "./tree.ts";

export interface Bars {
  labels: string[];
  values: number[];
}

/** The contexts that are large enough to have kept their values by lane. */
export function withSpread(
  tree: Tree,
  spread: Spread,
  contexts: number[],
  metric: number,
): number[] {
  const { total } = tree.costs(metric);
  return contexts.filter((context) => at(total, context) >= spread.floor);
}

export function byLane(page: Page, spread: Spread, mask: Uint8Array, combine: Combine): number[] {
  const values = page.lanes.map(() => 0);
  for (const [context, gaps, amounts] of spread.rows) {
    if (!mask[context]) continue;
    for (let index = 0, lane = 0; index < gaps.length; index++) {
      lane += at(gaps, index);
      values[lane] = combine(at(values, lane), at(amounts, index));
    }
  }
  return values;
}

export function byThread(page: Page, lanes: number[]): Bars {
  return {
    labels: page.lanes.flatMap(([, label]) => label ?? []),
    values: lanes.filter((_, lane) => at(page.lanes, lane)[1] !== null),
  };
}

export function byRank(page: Page, lanes: number[], combine: Combine): Bars {
  const values = page.ranks.map(() => 0);
  page.lanes.forEach(([rank], lane) => {
    values[rank] = combine(at(values, rank), at(lanes, lane));
  });
  return { labels: page.ranks, values };
}

export function workingThreads(page: Page): number {
  return page.lanes.filter(([, label]) => label !== null).length;
}
