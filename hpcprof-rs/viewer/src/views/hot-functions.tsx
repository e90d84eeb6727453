// The functions with the most cost of their own, in and under some contexts.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { at } from "../data/at.ts";
import { hottest } from "../data/hottest.ts";
import { ACTIVITY, css } from "../draw/palette.ts";
import { percent, place } from "../format.ts";
import { type Choices, pick } from "../state/address.ts";
import type { ViewProps } from "../state/session.ts";
import { Name } from "../widgets/name.tsx";

const MOST_LISTED = 10;

interface Props extends ViewProps {
  within: number[];
  /** What a click chooses beside the context. */
  also: Partial<Choices>;
}

export function HotFunctions({ session, within, also }: Props): JSX.Element {
  const { page, tree, metric, choose, describe } = session;
  const listed = useMemo(
    () => hottest(tree, within, metric).slice(0, MOST_LISTED),
    [tree, within, metric],
  );
  return (
    <div>
      {listed.length === 0 && <p class="muted">No samples.</p>}
      {listed.map(({ contexts, self }, index) => {
        const context = tree.heaviest(contexts, metric);
        const background = css(ACTIVITY[tree.activity(context)]);
        return (
          <button key={index} type="button" class="hot" onClick={() => choose(pick(context, also))}>
            <span class="name">
              <Name text={tree.frame(context).name} /> <small>{place(page, contexts)}</small>
            </span>
            <i style={{ width: percent(self, at(listed, 0).self), background }} />
            <span>{describe(self)}</span>
          </button>
        );
      })}
    </div>
  );
}
