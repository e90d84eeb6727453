// Each function above its callers, which share out that function's cost.

import { ROOT } from "../data/tree.ts";
import { arranged, functionContexts, groupBy, once, type Row } from "./row.ts";

export const bottomUp = arranged((tree) => {
  /** Each of `starts` has been followed up to the context at the same place in `reached`. */
  const rows = (starts: number[], reached: number[], callers: number): Row[] =>
    groupBy(reached.keys(), (index) => tree.frameIndex(reached[index] ?? ROOT)).map(
      ([key, group]) => {
        const counted = group.map((index) => starts[index] ?? ROOT);
        const named = group.map((index) => reached[index] ?? ROOT);
        const goesOn = (_: number, index: number): boolean =>
          tree.caller(named[index] ?? ROOT) !== ROOT;
        const above = (): number[] => named.filter(goesOn).map((context) => tree.caller(context));
        const children = once(() => rows(counted.filter(goesOn), above(), callers + 1));
        return { key, counted, named, callers, expandable: named.some(goesOn), children };
      },
    );
  const starts = functionContexts(tree);
  return {
    roots: rows(starts, starts, 0),
    opening: "nothing",
    everywhere: true,
    trail: ({ context, callers }) => {
      const keys = [];
      let step = tree.functionOf(context);
      for (; step !== ROOT && keys.length <= callers; step = tree.caller(step)) {
        keys.push(tree.frameIndex(step));
      }
      return keys;
    },
  };
});
