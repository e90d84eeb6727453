// Ranks the functions in and under some contexts by their own cost there.

import { at } from "./at.ts";
import type { Tree } from "./tree.ts";

export interface Hot {
  contexts: number[];
  self: number;
}

export function hottest(tree: Tree, within: number[], metric: number): Hot[] {
  const costs = tree.costs(metric).self;
  const frames = new Map<number, Hot>();
  for (const top of tree.outermost(within)) {
    for (let context = top; context < tree.end(top); context++) {
      // A loop's cost is also its function's, unless that is outside the contexts.
      if (at(costs, context) === 0 || (context !== top && tree.isLoop(context))) continue;
      const hot = frames.get(tree.frameIndex(context)) ?? { contexts: [], self: 0 };
      hot.contexts.push(context);
      hot.self = tree.combiner(metric)(hot.self, at(costs, context));
      frames.set(tree.frameIndex(context), hot);
    }
  }
  return [...frames.values()].sort((a, b) => b.self - a.self);
}
