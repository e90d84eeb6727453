// Says which stretch of the run the figures are of, and leads back to all of it.

import type { JSX } from "preact";
import { at } from "../data/at.ts";
import type { Reading, Session, ViewProps } from "../state/session.ts";

/** `1.2 s to 3.4 s`, which `--from` and `--to` take too. */
export function describeStretch({ page: { times }, stretch }: Session): string | null {
  if (!times || !stretch) return null;
  const time = (slice: number): number =>
    (times.start + Math.min(slice * times.slice, times.length)) / 1e6;
  return `${time(stretch.first)} s to ${time(stretch.end)} s`;
}

export function StretchBanner({
  session,
  view,
}: ViewProps & { view: Reading }): JSX.Element | null {
  const stretch = describeStretch(session);
  if (!stretch) return null;
  const { name, timed } = at(session.page.metrics, session.metric);
  const unfiltered = view.timeless ? "This view" : timed ? null : name;
  return (
    <p class="banner stretch">
      <span>
        {unfiltered
          ? `${unfiltered} has no times, so it is of the whole run and not only of `
          : `${view.key === "overview" ? "The list of functions is" : "The figures are"} only of `}
        <b>{stretch}</b>
      </span>
      <button type="button" class="link" onClick={() => session.choose({ left: 0, right: 1 })}>
        Show the whole run
      </button>
    </p>
  );
}
