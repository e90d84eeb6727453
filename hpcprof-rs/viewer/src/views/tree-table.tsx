// The top-down, bottom-up and flat tables.

import type { JSX } from "preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { at } from "../data/at.ts";
import { ROOT } from "../data/tree.ts";
import { columnsFor, fitted } from "../rows/columns.ts";
import { type Open, openRows, parseOpen, printOpen } from "../rows/open.ts";
import { type Entry, hotPath, openAtFirst, outline, rowsOf } from "../rows/outline.ts";
import type { Arrange, Row } from "../rows/row.ts";
import { pick } from "../state/address.ts";
import { listKeys, onKeys } from "../state/keys.ts";
import type { ViewProps } from "../state/session.ts";
import { useFirstFocus } from "../widgets/focus.ts";
import { useVisibleRows } from "../widgets/visible-rows.ts";
import { SortHeading } from "./sort-heading.tsx";
import { TreeRow } from "./tree-row.tsx";

const ROW_HEIGHT = 24;
const HEADING_HEIGHT = 30;
const WIDEST_INDENT = 14;
/** The share of the table's width that indentation may take. */
const INDENT_SHARE = 0.15;

export interface Kind {
  /** The choice that holds its open rows. */
  key: "top-down" | "bottom-up" | "flat";
  arrange: Arrange;
  firstSort: string;
}

export function TreeTable({ session, kind }: ViewProps & { kind: Kind }): JSX.Element {
  const { page, tree, whole, metric, choices, choose, selection } = session;
  const arrangement = kind.arrange(whole);
  const [main, others] = useMemo(() => columnsFor(session), [tree, metric]);
  const named = (wanted: string) => [...main, ...others].find(({ key }) => key === wanted);
  const sorted = named(choices.sort) ?? named(kind.firstSort) ?? at(main, 0);
  const total = at(main, 0).measure;
  const trail = useMemo(() => arrangement.rowsTo(choices), [selection]);
  const spelled = choices[kind.key];
  // The rows above the selected one are always open.
  const open = useMemo(() => {
    const top = spelled ? parseOpen(spelled) : openAtFirst(arrangement, total);
    openRows(top, trail.slice(0, -1));
    return printOpen(top);
  }, [arrangement, spelled, total, trail]);
  const costless = page.comparison ? undefined : trail.findLast((row) => total(row) === 0);
  const list = useMemo(() => {
    const direction = choices.ascending ? 1 : -1;
    const order = (a: Row, b: Row): number =>
      direction * (sorted.measure(a) - sorted.measure(b) || total(a) - total(b));
    const shown = (row: Row): boolean => !!page.comparison || total(row) > 0 || trail.includes(row);
    return outline(arrangement.roots, parseOpen(open), order, shown);
  }, [arrangement, open, sorted, choices.ascending, total, costless]);
  const index = list.findIndex(({ row }) => row === trail.at(-1));
  const cursor = list[index];
  const { scroller, size, first, end, onScroll, show } = useVisibleRows(
    list.length,
    ROW_HEIGHT,
    HEADING_HEIGHT,
  );
  const columns = fitted(main, others, sorted, size.width);
  useFirstFocus(scroller);
  useLayoutEffect(() => {
    if (index >= 0) show(index);
  }, [index, trail.at(-1)]);

  /** Selects the last of some rows that lead down from the top, and may open or close others. */
  const select = (rows: Row[], change?: (top: Open) => void): void => {
    const row = rows.at(-1);
    if (!row) return;
    const top = parseOpen(open);
    change?.(top);
    const { library = "", callers = 0 } = row;
    const context = library ? ROOT : tree.heaviest(row.counted, metric);
    const everywhere = arrangement.everywhere;
    choose(pick(context, { everywhere, library, callers, [kind.key]: printOpen(top) }));
  };
  const setOpen = (entry: Entry, opened: boolean): void => {
    const rows = rowsOf(entry);
    select(rows, (top) => {
      if (opened && entry.row.expandable) openRows(top, rows);
      else openRows(top, rows.slice(0, -1)).delete(entry.row.key);
    });
  };
  const expandHotPath = (): void => {
    const rows = hotPath(arrangement.roots, trail, total);
    select(rows, (top) => openRows(top, rows));
  };

  const moves = listKeys(index, list.length, end - first, (row) => select(rowsOf(list[row])));
  const isOpen = cursor?.open && cursor.row.expandable;
  const keys = onKeys({
    ...moves,
    ArrowRight: () => (cursor && !cursor.open ? setOpen(cursor, true) : moves.ArrowDown?.()),
    ArrowLeft: () => (isOpen ? setOpen(cursor, false) : select(rowsOf(cursor?.parent))),
    h: expandHotPath,
    H: expandHotPath,
  });

  // Deep paths would push names out of sight, so the indentation fits the rows on screen.
  const shown = list.slice(first, end);
  const depths = shown.map(({ depth }) => depth);
  const [least, most] = [Math.min(...depths), Math.max(...depths)];
  const indent = Math.min(WIDEST_INDENT, (size.width * INDENT_SHARE) / (most - least));

  return (
    <section class="view">
      <div class="toolbar">
        <button type="button" onClick={expandHotPath}>
          Expand the hot path
        </button>
        <span class="hint">Arrows move, open and close · H expands the hot path</span>
      </div>
      <div
        class="tree scroller"
        ref={scroller}
        role="treegrid"
        aria-rowcount={list.length}
        aria-activedescendant={index >= first && index < end ? "cursor" : undefined}
        tabIndex={0}
        onScroll={onScroll}
        onKeyDown={keys}
      >
        <div class="row heading" role="row">
          <span class="name" role="columnheader">
            Function or loop
          </span>
          {columns.map((column) => (
            <SortHeading
              key={column.key}
              session={session}
              column={column.key}
              title={column.title}
              sorted={column === sorted}
              width={column.width}
            />
          ))}
        </div>
        <div
          style={{ height: `${list.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}
        >
          {shown.map((entry, offset) => (
            <TreeRow
              key={offset}
              session={session}
              entry={entry}
              columns={columns}
              indent={(entry.depth - least) * indent}
              current={entry === cursor}
              onSelect={() => select(rowsOf(entry))}
              onToggle={() => setOpen(entry, !entry.open)}
            />
          ))}
        </div>
      </div>
    </section>
  );
}
