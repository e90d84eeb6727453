// Ranks and threads over time, coloured by the function that ran at a chosen depth.

import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { at } from "../data/at.ts";
import { usePart } from "../data/parts.ts";
import type { Trace } from "../data/schema.ts";
import { Tracks } from "../data/tracks.ts";
import { ROOT } from "../data/tree.ts";
import { themeOf } from "../draw/palette.ts";
import { type Point, pointOf, useSize } from "../draw/surface.ts";
import { Viewport, WHOLE } from "../draw/timeline.ts";
import { contextInks, functionColours } from "../draw/timeline-colours.ts";
import { percent } from "../format.ts";
import { pick } from "../state/address.ts";
import { onKeys } from "../state/keys.ts";
import type { ViewProps } from "../state/session.ts";
import { navigation } from "../state/timeline-keys.ts";
import { useFirstFocus } from "../widgets/focus.ts";
import { Tooltip } from "../widgets/tooltip.tsx";
import { describeStretch } from "./stretch-banner.tsx";
import { TimelineLegend } from "./timeline-legend.tsx";
import { Memory } from "./timeline-memory.tsx";
import { Axes, Band, isLevel } from "./timeline-overlays.tsx";

const TALLEST_TRACK = 110;
const LONGEST_LABEL = 36;
/** A shorter drag is a click. */
const SHORTEST_DRAG = 5;
const WHEEL_PER_DOUBLING = 300;
const MOST_IN_TOOLTIP = 4;

function Chart({ session, tracks }: ViewProps & { tracks: Tracks }): JSX.Element {
  const { page, whole: tree, choices, choose, matches, dark } = session;
  const selected = session.selection.contexts;
  const start = (page.times?.start ?? 0) / 1e6;
  const { left, right, top, bottom } = choices;
  const telling = useMemo(() => tracks.tellingDepth(), [tracks]);
  const depth = Math.min(choices.depth || telling, tracks.deepest);
  const cut = useMemo(() => tracks.cut(depth), [tracks, depth]);
  const colours = useMemo(() => functionColours(tree, cut), [tree, cut]);
  const inks = useMemo(
    () => contextInks(tree, cut, colours, matches?.contexts ?? selected, themeOf(dark)),
    [tree, cut, colours, selected, matches, dark],
  );
  const longest = useMemo(
    () => tracks.trace.tracks.reduce((most, { label }) => Math.max(most, label.length), 0),
    [tracks],
  );

  const [canvas, size] = useSize<HTMLCanvasElement>();
  const viewport = useMemo(
    () => new Viewport(tracks, left < right ? { left, right, top, bottom } : WHOLE, size),
    [tracks, left, right, top, bottom, size],
  );
  const drawable = size.width > 0 && size.height > 0;
  useLayoutEffect(() => {
    if (canvas.current && drawable) viewport.paint(canvas.current, inks);
  }, [canvas, drawable, viewport, inks]);
  useFirstFocus(canvas);

  const [hover, setHover] = useState<{ event: MouseEvent; point: Point } | null>(null);
  const [anchor, setAnchor] = useState<Point | null>(null);
  const shownAt = (point: Point): number =>
    viewport.contextsAt(point, cut.ancestors)[0]?.[0] ?? ROOT;
  const labelAt = ({ y }: Point): string => {
    const [first, end] = viewport.tracksAt(y);
    return [...new Set([first, end - 1])]
      .map((it) => at(tracks.trace.tracks, it).label)
      .join(" to ");
  };
  const release = (event: PointerEvent): void => {
    const point = pointOf(event);
    if (!anchor) return;
    setAnchor(null);
    if (Math.abs(point.x - anchor.x) >= SHORTEST_DRAG) {
      choose({
        ...viewport.between(anchor, point),
        ...(isLevel(anchor, point) && { top, bottom }),
      });
    } else {
      choose(pick(shownAt(point) === choices.context ? ROOT : shownAt(point)));
    }
  };
  const { keys, zoom } = navigation(session);
  return (
    <section class="view" style={{ "--label": `${Math.min(longest, LONGEST_LABEL) * 6.6}px` }}>
      <div class="toolbar">
        <button
          type="button"
          disabled={right - left >= 1 && bottom - top >= 1}
          onClick={() => choose(WHOLE)}
        >
          Reset zoom
        </button>
        <label>
          Depth
          <input
            type="range"
            min={1}
            max={tracks.deepest}
            value={depth}
            onInput={(event) => choose({ depth: event.currentTarget.valueAsNumber })}
          />
          {depth}
        </label>
        <span class="hint">
          {describeStretch(session)
            ? `The other views show ${describeStretch(session)}`
            : "Drag or scroll to select a stretch · [ ] zoom in ranks"}
        </span>
      </div>
      <div class="timeline" style={{ maxHeight: `${viewport.trackCount * TALLEST_TRACK}px` }}>
        <canvas
          ref={canvas}
          aria-label="Timeline"
          tabIndex={0}
          onKeyDown={onKeys(keys)}
          onWheel={(event) => {
            event.preventDefault();
            zoom(2 ** (event.deltaY / WHEEL_PER_DOUBLING), pointOf(event).x / size.width);
          }}
          onPointerDown={(event) => {
            event.currentTarget.setPointerCapture(event.pointerId);
            setAnchor(pointOf(event));
          }}
          onPointerMove={(event) => setHover({ event, point: pointOf(event) })}
          onPointerLeave={() => setHover(null)}
          onPointerUp={release}
        />
        {drawable && <Axes viewport={viewport} start={start} />}
        {anchor && hover && <Band from={anchor} to={hover.point} />}
      </div>
      <Memory viewport={viewport} />
      <TimelineLegend session={session} viewport={viewport} cut={cut} colours={colours} />
      {hover && !anchor && (
        <Tooltip event={hover.event}>
          {viewport
            .contextsAt(hover.point, cut.ancestors)
            .slice(0, MOST_IN_TOOLTIP)
            .map(([context, share]) => (
              <span key={context}>
                <b>{context === ROOT ? "No sample" : tree.frame(context).name}</b>
                {share < 0.999 && ` ${percent(share)}`}
              </span>
            ))}
          {`${labelAt(hover.point)} at ${(start + viewport.timeAt(hover.point.x) / 1e6).toFixed(3)} s`}
        </Tooltip>
      )}
    </section>
  );
}

export function Timeline({ session }: ViewProps): JSX.Element {
  const trace = usePart<Trace>("trace");
  const tracks = useMemo(() => trace && new Tracks(trace, session.whole), [trace, session.whole]);
  return tracks ? (
    <Chart session={session} tracks={tracks} />
  ) : (
    <p class="toolbar muted" aria-busy="true">
      Unpacking the trace…
    </p>
  );
}
