// What a tree table shows. Each arrangement of the contexts is a file in this folder.

import type { Tree } from "../data/tree.ts";
import type { Choices } from "../state/address.ts";

export interface Row {
  /** Tells the row from its siblings. */
  key: number;
  /** Ordered contexts whose cost the row sums. */
  counted: number[];
  /** The contexts that the row names, all of one frame; none for a library. */
  named: number[];
  library?: string;
  /** Through how many callers the row has come from the function whose cost it shares out. */
  callers?: number;
  expandable: boolean;
  children(): Row[];
}

export interface Arrangement {
  roots: Row[];
  opening: "hot path" | "every root" | "nothing";
  /** Whether a row stands for its frame in many contexts. */
  everywhere: boolean;
  /** The rows from the top down to the selected one. */
  rowsTo(choices: Choices): Row[];
}

export type Arrange = (tree: Tree) => Arrangement;

interface Plan extends Omit<Arrangement, "rowsTo"> {
  /** The keys of the rows that lead to the selected one. */
  trail(choices: Choices): number[];
}

/** An arrangement holds no costs, so the first one made serves for the life of the page. */
export function arranged(plan: (tree: Tree) => Plan): Arrange {
  let made: Arrangement | undefined;
  const make = ({ trail, ...rest }: Plan): Arrangement => ({
    ...rest,
    rowsTo(choices) {
      const rows: Row[] = [];
      for (const key of trail(choices)) {
        const next = (rows.at(-1)?.children() ?? rest.roots).find((row) => row.key === key);
        if (!next) break;
        rows.push(next);
      }
      return rows;
    },
  });
  return (tree) => {
    made ??= make(plan(tree));
    return made;
  };
}

/** Rows are compared by identity, so each is made once. */
export function once(make: () => Row[]): () => Row[] {
  let rows: Row[] | undefined;
  return () => {
    rows ??= make();
    return rows;
  };
}

/** Keeps the order of the items within each group. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): [K, T[]][] {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups];
}

/** Every context but the root and the loops. */
export function functionContexts(tree: Tree): number[] {
  const all = Array.from({ length: tree.size - 1 }, (_, index) => index + 1);
  return all.filter((context) => !tree.isLoop(context));
}
