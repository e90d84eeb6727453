// The resident memory of the largest process, under the timeline and on the same times.

import type { JSX } from "preact";
import type { Viewport } from "../draw/timeline.ts";
import { bytes } from "../format.ts";

export function Memory({ viewport }: { viewport: Viewport }): JSX.Element | null {
  const { memory } = viewport.tracks.trace;
  const most = Math.max(0, ...memory);
  if (most === 0) return null;
  const { left, right } = viewport.window;
  const steps = memory.map((size, slice) => `V${1 - size / most}H${(slice + 1) / memory.length}`);
  return (
    <div class="memory" title="Resident memory of the largest process">
      <span>{`memory, up to ${bytes(most)}`}</span>
      <svg
        role="img"
        aria-label="Resident memory over time"
        viewBox={`${left} 0 ${right - left} 1`}
        preserveAspectRatio="none"
      >
        <path d={`M0 1${steps.join("")}V1Z`} />
      </svg>
    </div>
  );
}
