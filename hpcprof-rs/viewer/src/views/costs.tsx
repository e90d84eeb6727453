// What some contexts cost, in figures.

import type { JSX } from "preact";
import { at } from "../data/at.ts";
import { seconds } from "../format.ts";
import type { Session, ViewProps } from "../state/session.ts";

/** The measured means, as the rows have them, and the list's figure for each change among them. */
function compared({ page, tree }: Session, contexts: number[]): Record<string, string> {
  const listed = page.comparison?.changes.filter(({ context }) => contexts.includes(context)) ?? [];
  const base = at(page.metrics, 1).name;
  const side = (index: number): string => seconds(tree.total(contexts, index) / 1e9);
  const number = (index: number): string => (listed.length > 1 ? `${index + 1}. ` : "");
  const changes = listed.map(({ label, figure }, index) => [number(index) + label, figure]);
  return { [base]: side(1), new: side(0), ...Object.fromEntries(changes) };
}

export function Costs({ session, contexts }: ViewProps & { contexts: number[] }): JSX.Element {
  const { page, tree, metric, describe } = session;
  const figures = page.comparison
    ? compared(session, contexts)
    : {
        total: describe(tree.total(contexts, metric)),
        self: describe(tree.self(contexts, metric)),
      };
  return (
    <dl class="costs">
      {Object.entries(figures).map(([name, text]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{text}</dd>
        </div>
      ))}
    </dl>
  );
}
