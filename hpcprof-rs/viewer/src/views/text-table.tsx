// Any table of text that the page was given, such as a metric's total for each file.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { at } from "../data/at.ts";
import type { Table } from "../data/schema.ts";
import { matcher } from "../data/search.ts";
import { count, percent } from "../format.ts";
import type { ViewProps } from "../state/session.ts";
import { useFirstFocus } from "../widgets/focus.ts";
import { useVisibleRows } from "../widgets/visible-rows.ts";
import { SortHeading } from "./sort-heading.tsx";

const ROW_HEIGHT = 24;
const HEADING_HEIGHT = 30;
const LETTER_WIDTH = 7.5;

export function TextTable({ session, table }: ViewProps & { table: Table }): JSX.Element {
  const { sort, ascending, search } = session.choices;
  const [title, ...headings] = table.headings;
  // Until a heading is clicked, the rows are in the order given.
  const sorted = headings.indexOf(sort);
  const rows = useMemo(() => {
    const matches = matcher(search);
    const order = ([, cells]: Table["rows"][number]): number => cells[sorted]?.[1] ?? 0;
    const found = table.rows.filter(([name]) => matches(name));
    return found.sort((a, b) => (ascending ? 1 : -1) * (order(a) - order(b)));
  }, [table, sorted, ascending, search]);
  const columns = useMemo(
    () =>
      headings.map((heading, column) => {
        const cells = table.rows.map(([, cells]) => at(cells, column));
        const letters = cells.reduce((most, [text]) => Math.max(most, text.length), heading.length);
        const most = cells.reduce((most, [, order]) => Math.max(most, order), 0);
        return { width: LETTER_WIDTH * (letters + 3), most };
      }),
    [table],
  );
  const longest = useMemo(
    () => table.rows.reduce((most, [name]) => Math.max(most, name.length), 0),
    [table],
  );
  const { scroller, first, end, onScroll } = useVisibleRows(
    rows.length,
    ROW_HEIGHT,
    HEADING_HEIGHT,
  );
  useFirstFocus(scroller);
  const hidden = rows.length < table.rows.length;
  return (
    <section class="view">
      <p class="toolbar muted">
        {hidden && `${count(rows.length)} of ${count(table.rows.length)} rows match the search. `}
        {table.note}
      </p>
      <div
        class="texts scroller"
        style={{ "--longest": `${LETTER_WIDTH * (longest + 3)}px` }}
        ref={scroller}
        role="grid"
        aria-label={table.title}
        tabIndex={0}
        onScroll={onScroll}
      >
        <div class="row heading" role="row">
          <span class="name" role="columnheader">
            {title}
          </span>
          {headings.map((heading, column) => (
            <SortHeading
              key={heading}
              session={session}
              column={heading}
              title={heading}
              sorted={column === sorted}
              width={at(columns, column).width}
            />
          ))}
        </div>
        <div
          style={{ height: `${rows.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}
        >
          {rows.slice(first, end).map(([name, cells], offset) => (
            <div key={offset} class="row" role="row">
              <span class="name" role="gridcell" title={name}>
                <span>
                  <bdi>{name}</bdi>
                </span>
              </span>
              {cells.map(([text, order], column) => {
                const { width, most } = at(columns, column);
                const style = { width: `${width}px`, "--share": percent(order, most) };
                return (
                  <span key={column} class="cell shared" style={style} role="gridcell">
                    {text}
                  </span>
                );
              })}
            </div>
          ))}
        </div>
      </div>
    </section>
  );
}
