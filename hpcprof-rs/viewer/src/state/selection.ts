// What the pane describes. In a table, that is always what the marked row sums.

import type { Page } from "../data/schema.ts";
import type { Tree } from "../data/tree.ts";
import type { Arrange } from "../rows/row.ts";
import type { Choices } from "./address.ts";

export interface Selection {
  /** The contexts whose costs are summed, in order. */
  contexts: number[];
  /** One of them, whose frame gives the name. */
  context: number;
  /** In place of that name, where the contexts are of many frames. */
  library?: string;
  /** How many of the context's nearest callers all the contexts have. */
  callers: number;
}

/** How a view reads the choices. */
export type Select = (page: Page, tree: Tree, choices: Choices, metric: number) => Selection;

export const asChosen: Select = (_, tree, { context, everywhere }) => ({
  contexts: everywhere ? tree.contextsOf(tree.frameIndex(context)) : [context],
  context,
  callers: 0,
});

export function byRow(arrange: Arrange): Select {
  return (page, tree, choices, metric) => {
    const rows = arrange(tree).rowsTo(choices);
    const row = rows.at(-1);
    if (!row) return asChosen(page, tree, { ...choices, context: 0 }, metric);
    const { counted: contexts, library, callers = 0 } = row;
    const own = contexts.includes(choices.context);
    const context = own ? choices.context : tree.heaviest(contexts, metric);
    return { contexts, context, library, callers };
  };
}

/** The index of the call site that was chosen, or else of one in the selected contexts, or -1. */
export function chosenSite(page: Page, tree: Tree, choices: Choices): number {
  if (choices.site - 1 in page.communication) return choices.site - 1;
  if (choices.context === 0) return -1;
  const inside = tree.mask(asChosen(page, tree, choices, 0).contexts);
  return page.communication.findIndex(({ contexts }) => contexts.some((it) => inside[it]));
}

export const bySite: Select = (page, tree, choices, metric) => {
  const site = page.communication[chosenSite(page, tree, choices)];
  if (!site) return asChosen(page, tree, choices, metric);
  return { contexts: site.contexts, context: site.context, callers: 0 };
};
