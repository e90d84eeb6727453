// The timeline's colours. A click on one selects its function.

import type { JSX } from "preact";
import { at } from "../data/at.ts";
import type { Cut } from "../data/tracks.ts";
import { ROOT } from "../data/tree.ts";
import { css, GREY, type Rgb } from "../draw/palette.ts";
import type { Viewport } from "../draw/timeline.ts";
import { count, percent, seconds } from "../format.ts";
import { pick } from "../state/address.ts";
import type { ViewProps } from "../state/session.ts";
import { Name } from "../widgets/name.tsx";

interface Props extends ViewProps {
  viewport: Viewport;
  cut: Cut;
  colours: Map<number, Rgb>;
}

export function TimelineLegend({ session, viewport, cut, colours }: Props): JSX.Element {
  const { page, whole: tree, choices, choose } = session;
  const named = cut.shares.slice(0, colours.size);
  const selectFrame = (frame: number): void => {
    const again = frame === tree.frameIndex(choices.context);
    const context = again ? ROOT : tree.heaviest(tree.contextsOf(frame), session.metric);
    choose(pick(context, { everywhere: !again }));
  };
  const { thinnedTo, mainThreadsOnly } = viewport.tracks.trace;
  const { trackCount, size } = viewport;

  return (
    <ul class="legend functions">
      {named.map(([frame, share]) => (
        <li key={frame}>
          <button type="button" onClick={() => selectFrame(frame)}>
            <i style={{ background: css(colours.get(frame) ?? GREY) }} />
            <Name text={at(page.frames, frame).name} />
            <small>{percent(share)}</small>
          </button>
        </li>
      ))}
      {cut.shares.length > named.length && (
        <li>
          <i style={{ background: css(GREY) }} />
          other functions
        </li>
      )}
      {size.height > 0 && trackCount > size.height && (
        <li class="muted">{`${count(trackCount)} rows, up to ${count(Math.ceil(trackCount / size.height))} in each line of pixels.`}</li>
      )}
      {mainThreadsOnly && <li class="muted">Pruned to the main threads.</li>}
      {thinnedTo > 0 && (
        <li class="muted">{`Pruned to one sample in ${seconds(thinnedTo / 1e6)}.`}</li>
      )}
    </ul>
  );
}
