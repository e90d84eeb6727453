// The MPI calls of each call site, with a histogram of their sizes.

import type { JSX } from "preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { at } from "../data/at.ts";
import type { CallSite } from "../data/schema.ts";
import { matcher } from "../data/search.ts";
import { bytes, count, percent, seconds, siteText } from "../format.ts";
import { pick } from "../state/address.ts";
import { listKeys, onKeys } from "../state/keys.ts";
import { chosenSite } from "../state/selection.ts";
import type { ViewProps } from "../state/session.ts";
import { useFirstFocus } from "../widgets/focus.ts";
import { useVisibleRows } from "../widgets/visible-rows.ts";
import { SortHeading } from "./sort-heading.tsx";

const ROW_HEIGHT = 40;
const HEADING_HEIGHT = 30;
/** Each with its width in pixels. */
const COLUMNS = [
  ["seconds", "time", seconds, 66],
  ["waitingSeconds", "waiting", seconds, 70],
  ["calls", "calls", count, 104],
  ["bytes", "bytes", bytes, 72],
  ["typicalBytes", "typical size", bytes, 90],
] as const;
/** In a narrower table, only the selected site has a histogram. */
const WIDTH_FOR_HISTOGRAMS = 960;

function leastSize(sizeClass: number): number {
  return sizeClass === 0 ? 0 : 2 ** (sizeClass - 1);
}

function sizeRange(sizeClass: number): string {
  const least = bytes(leastSize(sizeClass));
  return sizeClass <= 1 ? least : `${least} to under ${bytes(2 ** sizeClass)}`;
}

/** All histograms have the same classes, so that rows can be compared. */
function Histogram({ site, classes }: { site: CallSite; classes: number }): JSX.Element {
  const calls = new Map(site.sizes);
  const most = Math.max(...calls.values());
  return (
    <span class="histogram">
      {Array.from({ length: classes }, (_, sizeClass) => {
        const here = calls.get(sizeClass) ?? 0;
        return (
          <span key={sizeClass} title={`${sizeRange(sizeClass)}: ${count(here)} calls`}>
            {here > 0 && <i style={{ height: percent(here, most) }} data-calls={count(here)} />}
            <small>{sizeClass % 2 === 0 && bytes(leastSize(sizeClass))}</small>
          </span>
        );
      })}
    </span>
  );
}

export function Communication({ session }: ViewProps): JSX.Element {
  const { page, tree, choices, choose, selection, matches } = session;
  const columns = COLUMNS.filter(([key]) => page.communication.some((it) => it[key] !== null));
  const isFound = (site: CallSite): boolean =>
    !!matches && (site.contexts.some(matches.has) || matcher(choices.search)(siteText(site)));
  const [sorted] = COLUMNS.find(([key]) => key === choices.sort) ?? COLUMNS[0];
  const sites = useMemo(() => {
    const direction = choices.ascending ? 1 : -1;
    return page.communication.toSorted(
      (a, b) =>
        direction * (Number(a[sorted]) - Number(b[sorted]) || Number(a.calls) - Number(b.calls)),
    );
  }, [page, sorted, choices.ascending]);
  const classes = useMemo(
    () => sites.flatMap(({ sizes }) => sizes).reduce((most, [size]) => Math.max(most, size + 2), 8),
    [sites],
  );
  const index = useMemo(
    () => sites.indexOf(at(page.communication, chosenSite(page, tree, choices))),
    [sites, selection],
  );
  const site = sites[index] ?? sites.find(({ bytes }) => bytes) ?? at(sites, 0);
  const { scroller, size, first, end, onScroll, show } = useVisibleRows(
    sites.length,
    ROW_HEIGHT,
    HEADING_HEIGHT,
  );
  useFirstFocus(scroller);
  useLayoutEffect(() => {
    if (index >= 0) show(index);
  }, [index]);
  const select = (row: number): void => {
    const site = at(sites, row);
    choose(pick(site.context, { site: page.communication.indexOf(site) + 1 }));
  };
  const roomy = size.width >= WIDTH_FOR_HISTOGRAMS;

  return (
    <section class="view">
      <div
        class="sites scroller"
        ref={scroller}
        role="grid"
        aria-label="Call sites"
        tabIndex={0}
        onScroll={onScroll}
        onKeyDown={onKeys(listKeys(index, sites.length, end - first, select))}
      >
        <div class="row heading" role="row">
          <span class="name" role="columnheader">
            Call site
          </span>
          {columns.map(([key, title, , width]) => (
            <SortHeading
              key={key}
              session={session}
              column={key}
              title={title}
              sorted={key === sorted}
              width={width}
            />
          ))}
          <span class="cell" role="columnheader">
            ranks
          </span>
          {roomy && (
            <span class="sizes" role="columnheader">
              message sizes
            </span>
          )}
        </div>
        <div
          style={{
            height: `${sites.length * ROW_HEIGHT}px`,
            paddingTop: `${first * ROW_HEIGHT}px`,
          }}
        >
          {sites.slice(first, end).map((row, offset) => (
            <div
              key={offset}
              class="row"
              role="row"
              aria-selected={first + offset === index}
              onClick={() => select(first + offset)}
            >
              <span class="name" role="gridcell">
                <b class={isFound(row) ? "found" : undefined}>{row.function}</b>
                <small title={row.origin}>
                  <bdi>{row.origin}</bdi>
                </small>
              </span>
              {columns.map(([key, , format, width]) => (
                <span key={key} class="cell" style={{ width: `${width}px` }} role="gridcell">
                  {row[key] ? format(row[key]) : ""}
                </span>
              ))}
              <span class="cell" role="gridcell" title={row.ranks}>
                {row.ranks}
              </span>
              {roomy && (
                <span class="sizes" role="gridcell">
                  {!!row.bytes && <Histogram site={row} classes={classes} />}
                </span>
              )}
            </div>
          ))}
        </div>
      </div>
      <figure class="sizes-of-site">
        <figcaption>
          <b>{site.function}</b>
          {` · ${site.origin} · ${site.calls === null ? "sampled, not counted" : "calls by message size"}`}
        </figcaption>
        <Histogram site={site} classes={classes} />
      </figure>
    </section>
  );
}
