// What is drawn around and over the timeline: its axes, and the band of a drag.

import type { JSX } from "preact";
import { at } from "../data/at.ts";
import { clamp, type Point } from "../draw/surface.ts";
import { ticks, type Viewport } from "../draw/timeline.ts";
import { percent } from "../format.ts";

const LABEL_HEIGHT = 18;
const TICK_WIDTH = 110;

/** The trace begins `start` seconds into the run. */
export function Axes({ viewport, start }: { viewport: Viewport; start: number }): JSX.Element {
  const { tracks, size, trackCount, firstTrack } = viewport;
  const [from, to] = [start + viewport.timeAt(0) / 1e6, start + viewport.timeAt(size.width) / 1e6];
  const { step, values } = ticks(from, to, size.width / TICK_WIDTH);
  const digits = clamp(-Math.floor(Math.log10(step)), 0, 9);
  const every = Math.ceil((trackCount * LABEL_HEIGHT) / size.height);
  const rows = Array.from({ length: Math.ceil(trackCount / every) }, (_, index) => index * every);
  return (
    <>
      <div class="times">
        {values.map((time) => (
          <span
            key={time}
            style={{ left: percent(time - from, to - from) }}
          >{`${time.toFixed(digits)} s`}</span>
        ))}
      </div>
      <div class="tracks">
        {rows.map((row) => (
          <span key={row} style={{ top: percent(row + 0.5, trackCount) }}>
            {at(tracks.trace.tracks, firstTrack + row).label}
          </span>
        ))}
      </div>
    </>
  );
}

/** A level drag means a stretch of time, on all the tracks in view. */
export function isLevel(from: Point, to: Point): boolean {
  return Math.abs(to.y - from.y) < LABEL_HEIGHT;
}

export function Band({ from, to }: { from: Point; to: Point }): JSX.Element {
  const level = isLevel(from, to);
  const style = {
    left: `${Math.min(from.x, to.x)}px`,
    width: `${Math.abs(to.x - from.x)}px`,
    top: level ? "0" : `${Math.min(from.y, to.y)}px`,
    height: level ? "100%" : `${Math.abs(to.y - from.y)}px`,
  };
  return <div class="band" style={style} />;
}
