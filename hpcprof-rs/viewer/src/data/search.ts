// Finds contexts by any text that the page shows for them: a name, a library, a file or a line.

import { at } from "./at.ts";
import type { Page } from "./schema.ts";
import { ROOT, type Tree } from "./tree.ts";

export interface Matches {
  /** For each frame that was found, its contexts that were. The costliest first. */
  groups: number[][];
  /** All of those, in order. */
  contexts: number[];
  has(context: number): boolean;
  /** The cost in or under any of them. */
  total: number;
}

export type Matcher = (text: string) => boolean;

const plain = (text: string): string => text.toLowerCase().replace(/\s+/g, "");

/** Case and spaces do not count, and an ellipsis stands for whatever was left out. */
export function matcher(typed: string): Matcher {
  const pieces = plain(typed).split(/…|\.\.\./);
  return (text) => {
    const searched = plain(text);
    let reached = 0;
    return pieces.every((piece) => {
      const found = searched.indexOf(piece, reached);
      reached = found + piece.length;
      return found >= 0;
    });
  };
}

function contextsNamed(page: Page, tree: Tree, typed: string): Uint8Array {
  const matches = matcher(typed);
  const found = new Uint8Array(tree.size);
  const place = (file: number, line: number): string =>
    `${page.files[file]}:${line}`.replace(/.*\//, "");
  page.frames.forEach(({ name, fullName, module, library, file, line }, frame) => {
    const texts = [
      fullName,
      module,
      library,
      `${name} ${file === null ? module : place(file, line)}`,
    ];
    if (texts.some((text) => text && matches(text))) {
      for (const context of tree.contextsOf(frame)) found[context] = 1;
    }
  });
  for (const [context, call] of Object.entries(page.contexts.calledAt)) {
    if (matches(`${tree.frame(Number(context)).name} at ${place(...call)}`))
      found[Number(context)] = 1;
  }
  return found;
}

/** Also reads a path as sentences give it: `cg > MPI_Allreduce (cg.c:88)`. */
export function search(page: Page, tree: Tree, text: string, metric: number): Matches | null {
  if (text.trim() === "") return null;
  let found = contextsNamed(page, tree, text);
  if (!found.includes(1)) {
    const steps = text.replace(/ \([^()]*\)\s*$/, "").split(" > ");
    found = steps
      .map((step) => contextsNamed(page, tree, step))
      .reduce((callers, callees) =>
        callees.map(
          (is, context) => is && Number(context !== ROOT && callers[tree.caller(context)]),
        ),
      );
  }
  const contexts: number[] = [];
  const byFrame = new Map<number, number[]>();
  found.forEach((is, context) => {
    if (!is) return;
    contexts.push(context);
    const group = byFrame.get(tree.frameIndex(context));
    if (group) group.push(context);
    else byFrame.set(tree.frameIndex(context), [context]);
  });
  const groups = [...byFrame.values()]
    .map((group) => ({ group, total: tree.total(group, metric) }))
    .sort((a, b) => b.total - a.total)
    .map(({ group }) => group);
  const has = (context: number): boolean => at(found, context) === 1;
  return { groups, contexts, has, total: tree.total(contexts, metric) };
}
