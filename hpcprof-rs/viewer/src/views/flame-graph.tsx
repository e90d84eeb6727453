// The flame graph: a click selects a frame and zooms to it.

import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { at } from "../data/at.ts";
import { ROOT } from "../data/tree.ts";
import {
  type Box,
  layOut,
  paintRow,
  ROW_HEIGHT,
  rankedChildren,
  type Widths,
  widthsOfBoth,
  zoomFor,
} from "../draw/flame.ts";
import { byActivity, byChange } from "../draw/flame-colours.ts";
import { themeOf } from "../draw/palette.ts";
import { penFor, pointOf, useSize } from "../draw/surface.ts";
import { percent, remarks } from "../format.ts";
import { pick } from "../state/address.ts";
import { type Bindings, onKeys } from "../state/keys.ts";
import type { Session, ViewProps } from "../state/session.ts";
import { useFirstFocus } from "../widgets/focus.ts";
import { Legend } from "../widgets/legend.tsx";
import { Tooltip } from "../widgets/tooltip.tsx";
import { useVisibleRows } from "../widgets/visible-rows.ts";
import { Costs } from "./costs.tsx";

function bindings(
  { tree, choices: { context }, choose }: Session,
  total: Widths,
  zoom: number,
  width: number,
): Bindings {
  const select = (next = context): void =>
    choose(pick(next, { zoom: `${zoomFor(tree, total, next, [zoom], width)}` }));
  const sibling = (step: number): void => {
    const siblings = context === ROOT ? [] : rankedChildren(tree, tree.parent(context), total);
    select(siblings[siblings.indexOf(context) + step]);
  };
  return {
    ArrowUp: () => select(tree.parent(context)),
    ArrowDown: () => select(rankedChildren(tree, context, total)[0]),
    ArrowLeft: () => sibling(-1),
    ArrowRight: () => sibling(1),
    Enter: () => choose({ zoom: `${context}` }),
    Escape: () => choose({ zoom: `${ROOT}` }),
  };
}

/** A frame's share of the run or, in a comparison, the changes that are listed for it. */
function figureOf({ page, tree, metric }: Session, context: number): string {
  if (!page.comparison) return percent(tree.total([context], metric), tree.total([ROOT], metric));
  const listed = page.comparison.changes.filter((it) => it.context === context);
  return listed.map(({ label, figure }) => `${label} ${figure}`).join(", ");
}

export function FlameGraph({ session }: ViewProps): JSX.Element {
  const { page, tree, metric, choices, choose, matches, dark } = session;
  const selected = session.selection.contexts;
  const total = useMemo(
    () => (page.comparison ? widthsOfBoth(tree) : tree.costs(metric).total),
    [page, tree, metric],
  );
  const [graph, { width }] = useSize<HTMLDivElement>();
  const zoom = useMemo(() => {
    if (choices.zoom !== "") return total[Number(choices.zoom)] ? Number(choices.zoom) : ROOT;
    return width > 0 && choices.context !== ROOT
      ? zoomFor(tree, total, choices.context, [], width)
      : ROOT;
  }, [tree, total, choices.zoom, choices.context, width]);
  const rows = useMemo(() => layOut(tree, total, zoom, width), [tree, total, zoom, width]);
  const { scroller, size, scrolled, first, end, onScroll, show } = useVisibleRows(
    rows.length,
    ROW_HEIGHT,
  );
  const colouring = useMemo(
    () =>
      page.comparison
        ? byChange(page.comparison.changes, themeOf(dark))
        : byActivity(tree, themeOf(dark)),
    [page, tree, dark],
  );
  const canvas = useRef<HTMLCanvasElement | null>(null);
  const [hover, setHover] = useState<{ event: MouseEvent; box: Box } | null>(null);
  useFirstFocus(scroller);

  useLayoutEffect(() => {
    if (!canvas.current) return;
    const pen = penFor(canvas.current, size);
    const outlined = new Set(selected);
    const look = {
      theme: themeOf(dark),
      fill: colouring.fill,
      label: (context: number) => tree.frame(context).name,
      figure: (context: number) => figureOf(session, context),
      faded: (context: number) => !!matches && !matches.has(context),
      outlined: (context: number) => context !== ROOT && outlined.has(context),
    };
    for (let row = first; row < end; row++) {
      paintRow(pen, at(rows, row), row * ROW_HEIGHT - scrolled, look);
    }
  }, [tree, rows, size, scrolled, first, end, colouring, matches, selected, dark]);

  useLayoutEffect(() => {
    if (width > 0) requestAnimationFrame(() => show(tree.path(choices.context).length));
  }, [choices.context, width === 0]);

  const boxAt = (event: MouseEvent): Box | undefined => {
    const { x, y } = pointOf(event);
    return rows[Math.floor(y / ROW_HEIGHT)]?.find((box) => box.x <= x && x < box.x + box.width);
  };
  const point = (event: MouseEvent): void => {
    const box = boxAt(event);
    setHover(box ? { event, box } : null);
  };
  const click = (event: MouseEvent): void => {
    const context = boxAt(event)?.context;
    if (context !== undefined) choose(pick(context, { zoom: `${context}` }));
    setHover(null);
  };

  return (
    <section class="view">
      <div class="toolbar">
        <button type="button" disabled={zoom === ROOT} onClick={() => choose({ zoom: `${ROOT}` })}>
          Reset zoom
        </button>
        <Legend items={colouring.legend} />
        <span class="hint">Click to zoom · arrows move · Enter zooms · Esc resets</span>
      </div>
      <div
        class="flame scroller"
        ref={scroller}
        role="application"
        aria-label="Flame graph"
        tabIndex={0}
        onScroll={onScroll}
        onKeyDown={onKeys(bindings(session, total, zoom, width))}
      >
        <div
          ref={graph}
          role="none"
          style={{ height: `${rows.length * ROW_HEIGHT}px`, cursor: hover ? "pointer" : "auto" }}
          onMouseMove={point}
          onMouseLeave={() => setHover(null)}
          onClick={click}
        >
          <canvas ref={canvas} style={{ height: `${size.height}px` }} />
        </div>
      </div>
      {hover && (
        <Tooltip event={hover.event}>
          {hover.box.role === "sliver" ? (
            "Callees too narrow to draw. Zoom in, or use a table."
          ) : (
            <>
              <b>{tree.frame(hover.box.context).name}</b>
              <span class="muted">{remarks(page, [hover.box.context]).join(" · ")}</span>
              <Costs session={session} contexts={[hover.box.context]} />
            </>
          )}
        </Tooltip>
      )}
    </section>
  );
}
