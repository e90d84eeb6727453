// The cost of each source line within the selected function or loop.

import { at } from "./at.ts";
import type { LineCost, Page, Source } from "./schema.ts";
import { ROOT, type Tree } from "./tree.ts";

export interface LineTotals {
  self: number;
  total: number;
}

export interface Annotation {
  file: number;
  lines: Map<number, LineTotals>;
  /** The line to show first. */
  hottest: number;
}

/** Annotates the file that has most of the cost. The contexts are of one frame. */
export function annotate(
  page: Page,
  { lines: costs, texts }: Source,
  tree: Tree,
  contexts: number[],
  metric: number,
): Annotation | null {
  const heaviest = tree.heaviest(contexts, metric);
  const call = page.contexts.calledAt[heaviest];
  const own = linesOf(costs, tree, contexts, metric);
  if (!call || (own?.lines.size && at(texts, own.file).text !== null)) return own;
  // A runtime's lines are folded away and a library's text is missing, so show the calling line.
  let caller = tree.caller(heaviest);
  while (
    caller !== ROOT &&
    tree.frame(caller).file !== call[0] &&
    caller in page.contexts.calledAt
  ) {
    caller = tree.caller(caller);
  }
  const around = linesOf(costs, tree, [caller], metric);
  return {
    file: call[0],
    lines: around?.file === call[0] ? around.lines : new Map(),
    hottest: call[1],
  };
}

function linesOf(
  costs: LineCost[],
  tree: Tree,
  contexts: number[],
  metric: number,
): Annotation | null {
  const combine = tree.combiner(metric);
  const chosen = new Set(contexts);
  const outermost = new Set(tree.outermost(contexts));
  const files = new Map<number, Map<number, LineTotals>>();
  for (const [context, file, line, self, total] of costs) {
    let owner = context;
    while (!chosen.has(owner) && tree.isLoop(owner)) owner = tree.parent(owner);
    if (!chosen.has(owner) || !at(total, metric)) continue;
    const lines = files.get(file) ?? new Map<number, LineTotals>();
    const sums = lines.get(line) ?? { self: 0, total: 0 };
    sums.self = combine(sums.self, at(self, metric));
    // A recursive call's cost is already in the line of the outermost one.
    if (outermost.has(owner)) sums.total = combine(sums.total, at(total, metric));
    sums.total = Math.max(sums.total, sums.self);
    files.set(file, lines.set(line, sums));
  }

  const frame = tree.frame(at(contexts, 0));
  let best: Annotation | null =
    frame.file === null ? null : { file: frame.file, lines: new Map(), hottest: frame.line };
  let most = 0;
  for (const [file, lines] of files) {
    const ranked = [...lines].sort(([, a], [, b]) => b.total - a.total);
    const cost = ranked.reduce((sum, [, { total }]) => sum + total, 0);
    if (cost > most) [best, most] = [{ file, lines, hottest: at(ranked, 0)[0] }, cost];
  }
  return best;
}
