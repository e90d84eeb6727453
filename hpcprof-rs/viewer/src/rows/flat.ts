// Libraries, their functions and those functions' loops, whoever called them.

import { ROOT } from "../data/tree.ts";
import { arranged, functionContexts, groupBy, once, type Row } from "./row.ts";

export const flat = arranged((tree) => {
  const rows = (contexts: number[]): Row[] =>
    groupBy(contexts, (context) => tree.frameIndex(context)).map(([key, group]) => {
      const loops = group.flatMap((context) =>
        tree.children(context).filter((c) => tree.isLoop(c)),
      );
      const children = once(() => rows(loops.sort((a, b) => a - b)));
      return { key, counted: group, named: group, expandable: loops.length > 0, children };
    });
  const roots = groupBy(functionContexts(tree), (context) => tree.library(context)).map(
    ([library, counted], key): Row => ({
      key,
      counted,
      named: [],
      library,
      expandable: true,
      children: once(() => rows(counted)),
    }),
  );
  return {
    roots,
    opening: "every root",
    everywhere: true,
    trail: ({ context, library }) => {
      const name = context === ROOT ? library : tree.library(context);
      const nest = tree.path(context).filter((step) => step >= tree.functionOf(context));
      const key = roots.findIndex((root) => root.library === name);
      return [key, ...nest.map((step) => tree.frameIndex(step))];
    },
  };
});
