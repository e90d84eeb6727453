// A column's heading, which sorts by it and reverses on a second click.

import type { JSX } from "preact";
import type { ViewProps } from "../state/session.ts";

interface Props extends ViewProps {
  column: string;
  title: string;
  sorted: boolean;
  /** In pixels. */
  width: number;
}

export function SortHeading({ session, column, title, sorted, width }: Props): JSX.Element {
  const { ascending } = session.choices;
  const direction = ascending ? "ascending" : "descending";
  return (
    <span
      class="cell"
      style={{ width: `${width}px` }}
      role="columnheader"
      aria-sort={sorted ? direction : undefined}
    >
      <button
        type="button"
        onClick={() => session.choose({ sort: column, ascending: sorted && !ascending })}
      >
        {title}
      </button>
    </span>
  );
}
