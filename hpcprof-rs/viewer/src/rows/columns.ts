// The columns of a tree table.

import { at } from "../data/at.ts";
import type { Change } from "../data/schema.ts";
import { ROOT } from "../data/tree.ts";
import { amount } from "../format.ts";
import { otherMetrics, type Session } from "../state/session.ts";
import type { Measure } from "./outline.ts";
import type { Row } from "./row.ts";

export interface Column {
  /** Its name in the address. */
  key: string;
  title: string;
  measure: Measure;
  text(row: Row): string;
  /** What a value is shown as a share of, if anything. */
  whole: number | null;
  /** In pixels. */
  width: number;
}

/** With a share beside the figure, and without. */
const [WIDE, NARROW] = [128, 80];
const LETTER_WIDTH = 7;
/** Names get this much of a table's width before any column of another metric does. */
const NAME_SHARE = 0.55;
const ENOUGH_FOR_NAMES = 640;

/** Sorting asks for each value many times. */
function remembered(measure: Measure): Measure {
  const known = new Map<Row, number>();
  return (row) => {
    const value = known.get(row) ?? measure(row);
    known.set(row, value);
    return value;
  };
}

function metricColumn(
  { page, tree, metric: chosen }: Session,
  metric: number,
  part: "total" | "self",
): Column {
  const { name, unit } = at(page.metrics, metric);
  const title = metric === chosen ? `${name} ${part}` : name;
  const isUnusual = !["nanoseconds", "bytes"].includes(unit);
  const longest = isUnusual ? amount(tree.total([ROOT], metric), unit).length : 0;
  const figures = LETTER_WIDTH * (longest + 2) + (metric === chosen ? WIDE - NARROW : 0);
  const measure = remembered((row) => tree[part](row.counted, metric));
  return {
    key: metric === chosen ? part : `total-${name}`,
    title,
    measure,
    text: (row) => (measure(row) === 0 ? "" : amount(measure(row), unit)),
    whole: metric === chosen ? tree.total([ROOT], metric) : null,
    width: Math.max(metric === chosen ? WIDE : NARROW, LETTER_WIDTH * (title.length + 3), figures),
  };
}

/** The change of a row is that of the list, so that the two cannot differ. */
function changeColumn({ page }: Session): Column {
  const listed = ({ counted }: Row): Change[] =>
    page.comparison?.changes.filter(({ context }) => counted.includes(context)) ?? [];
  return {
    key: "change",
    title: "change",
    measure: remembered((row) => listed(row).reduce((sum, it) => sum + it.seconds, 0)),
    text: (row) => {
      const [first, ...more] = listed(row);
      if (more.length > 0) return `${more.length + 1} listed`;
      return first ? `${first.label} ${first.figure}` : "";
    },
    whole: null,
    width: WIDE,
  };
}

/** The columns that are always there, and the totals of the other metrics. */
export function columnsFor(session: Session): [main: Column[], others: Column[]] {
  const { page, metric } = session;
  const main = [metricColumn(session, metric, "total"), metricColumn(session, metric, "self")];
  const others = otherMetrics(session)
    .filter((other) => at(page.metrics, other).exclusive[0].length > 0)
    .map((other) => metricColumn(session, other, "total"));
  return page.comparison ? [[...main, ...others, changeColumn(session)], []] : [main, others];
}

/** Adds the sorted column, and then others while they leave room for the names. */
export function fitted(main: Column[], others: Column[], sorted: Column, width: number): Column[] {
  const kept = new Set([...main, sorted]);
  let room = width - Math.min(NAME_SHARE * width, ENOUGH_FOR_NAMES);
  for (const column of kept) room -= column.width;
  for (const column of others.filter((it) => it !== sorted)) {
    room -= column.width;
    if (room >= 0) kept.add(column);
  }
  return [...main, ...others].filter((column) => kept.has(column));
}
