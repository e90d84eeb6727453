// Callers above their callees.

import { ROOT } from "../data/tree.ts";
import { arranged, once, type Row } from "./row.ts";

export const topDown = arranged((tree) => {
  const row = (context: number): Row => ({
    key: context,
    counted: [context],
    named: [context],
    expandable: tree.end(context) > context + 1,
    children: once(() => tree.children(context).map(row)),
  });
  return {
    roots: row(ROOT).children(),
    opening: "hot path",
    everywhere: false,
    trail: ({ context }) => tree.path(context),
  };
});
