// The pane about the selection: what it is, what it costs, where, and its source.

import type { JSX } from "preact";
import { at } from "../data/at.ts";
import { workingThreads } from "../data/spread.ts";
import { ROOT } from "../data/tree.ts";
import { amount, count, remarks } from "../format.ts";
import { pick } from "../state/address.ts";
import { otherMetrics, type ViewProps } from "../state/session.ts";
import { Name } from "../widgets/name.tsx";
import { Changes } from "./changes.tsx";
import { Costs } from "./costs.tsx";
import { Source } from "./source.tsx";
import { SpreadPlot } from "./spread-plot.tsx";

interface Props extends ViewProps {
  /** Whether the view's marked row says which contexts are meant. */
  byRow: boolean;
}

function Scope({ session, byRow }: Props): JSX.Element {
  const { tree, choices, choose, selection } = session;
  const { context, contexts, callers } = selection;
  const all = tree.contextsOf(tree.frameIndex(context)).length;
  const above = tree.path(tree.parent(context)).filter((step) => !tree.isLoop(step));
  const shared = callers || Number(contexts.length === 1);
  const caller = shared > 0 ? above.at(-shared) : undefined;
  const everywhere = `all ${count(all)} contexts`;
  return (
    <p class="scope">
      {caller !== undefined && (
        <button type="button" onClick={() => choose(pick(caller))}>
          {callers > 1
            ? `through ${count(callers)} callers, up to`
            : callers
              ? "called from"
              : "in"}
          <Name class="link" text={tree.frame(caller).name} />
        </button>
      )}
      {all > 1 && !byRow && (
        <label>
          <input
            type="checkbox"
            checked={choices.everywhere}
            onChange={() => choose({ everywhere: !choices.everywhere })}
          />
          {everywhere}
        </label>
      )}
      {all > 1 && byRow && (
        <span>
          {contexts.length === all
            ? everywhere
            : `${count(contexts.length)} of ${count(all)} contexts`}
        </span>
      )}
    </p>
  );
}

/** The selection's totals in the metrics that are not chosen. A click on one chooses it. */
function OtherMetrics({ session }: ViewProps): JSX.Element {
  const { page, tree, selection, choose } = session;
  return (
    <p class="others">
      {otherMetrics(session).map((metric) => {
        const { name, unit, description } = at(page.metrics, metric);
        const total = tree.total(selection.contexts, metric);
        return (
          total > 0 && (
            <button
              key={name}
              type="button"
              title={description}
              onClick={() => choose({ metric: name })}
            >
              <span class="muted">{name}</span> {amount(total, unit)}
            </button>
          )
        );
      })}
    </p>
  );
}

export function Selection({ session, byRow }: Props): JSX.Element {
  const { page, tree, selection } = session;
  const { context, contexts, library } = selection;
  const frame = tree.frame(context);
  const places = library
    ? ["all its functions"]
    : new Set([...remarks(page, contexts), frame.module]);
  return (
    <aside aria-label="Selection">
      <section>
        <h2 aria-live="polite" title={library ?? frame.fullName}>
          {library ?? frame.name}
        </h2>
        <p class="muted">{[...places].filter(Boolean).join(" · ")}</p>
        {!library && context !== ROOT && <Scope session={session} byRow={byRow} />}
        <Costs session={session} contexts={contexts} />
        {!page.comparison && <OtherMetrics session={session} />}
      </section>
      {(page.ranks.length > 1 || workingThreads(page) > 1) && <SpreadPlot session={session} />}
      {page.comparison ? <Changes session={session} /> : <Source session={session} />}
    </aside>
  );
}
