// Which rows of a table are open, and how the address spells that.

import type { Row } from "./row.ts";

/** The keys of the open rows of one level, and for each the open rows under it. */
export type Open = Map<number, Open>;

/** A key and a dot open a row, and a dash goes back up: `3.17.--5.-`. */
export function parseOpen(text: string): Open {
  const top: Open = new Map();
  const levels = [top];
  for (const [token] of text.matchAll(/\d+|-/g)) {
    if (token === "-") {
      if (levels.length > 1) levels.pop();
    } else {
      const below: Open = new Map();
      levels.at(-1)?.set(Number(token), below);
      levels.push(below);
    }
  }
  return top;
}

/** Never empty, which stands for the rows that a table opens by itself. */
export function printOpen(top: Open): string {
  let text = "";
  const levels = [top.entries()];
  for (let level = levels.at(-1); level; level = levels.at(-1)) {
    const next = level.next().value;
    text += next ? `${next[0]}.` : "-";
    if (next) levels.push(next[1].entries());
    else levels.pop();
  }
  return text.replace(/-+$/, "-");
}

/** Opens rows that lead down from the top, and returns what is open under the last. */
export function openRows(top: Open, rows: Row[]): Open {
  return rows.reduce((level, { key }) => {
    const below = level.get(key) ?? new Map();
    level.set(key, below);
    return below;
  }, top);
}
