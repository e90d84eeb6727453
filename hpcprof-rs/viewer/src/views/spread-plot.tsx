// The selection's cost across ranks and threads.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { at } from "../data/at.ts";
import { usePart } from "../data/parts.ts";
import type { Spread } from "../data/schema.ts";
import { type Bars, byLane, byRank, byThread, withSpread, workingThreads } from "../data/spread.ts";
import { ROOT } from "../data/tree.ts";
import { ACTIVITY } from "../draw/palette.ts";
import { amount, percent } from "../format.ts";
import type { ViewProps } from "../state/session.ts";
import { BarChart } from "../widgets/bar-chart.tsx";

const NOTABLE_SHARE = 0.005;

function Plot({ session, bars: { labels, values } }: ViewProps & { bars: Bars }): JSX.Element {
  const { page, tree, metric, selection, dark } = session;
  const format = (value: number): string => amount(value, at(page.metrics, metric).unit);
  const colour =
    ACTIVITY[selection.context === ROOT ? "compute" : tree.activity(selection.context)];
  const series = useMemo(() => [{ colour, values }], [colour, values]);
  const least = values.reduce((a, b) => Math.min(a, b));
  const most = values.reduce((a, b) => Math.max(a, b));
  const mean = values.reduce((a, b) => a + b) / values.length;
  return (
    <>
      <BarChart
        title="Cost across ranks and threads"
        labels={labels}
        series={series}
        dark={dark}
        mean={most > 0 ? mean / most : 0}
        describe={(bar) => format(at(values, bar))}
      />
      <p class="spread">
        {`min ${format(least)} · mean ${format(mean)} · max ${format(most)}`}
        {most > 0 && (
          <b>{`${(most / mean).toFixed(2)}× the mean on ${labels[values.indexOf(most)]}`}</b>
        )}
      </p>
    </>
  );
}

export function SpreadPlot({ session }: ViewProps): JSX.Element {
  const { page, whole: tree, metric, selection, choices, choose } = session;
  const selected = selection.contexts;
  const spread = usePart<Spread>(`spread-${metric}`);
  const hybrid = page.ranks.length > 1 && workingThreads(page) > page.ranks.length;
  const threads = page.ranks.length === 1 || (hybrid && choices.threads);
  const found = useMemo(() => {
    if (!spread) return null;
    const kept = withSpread(tree, spread, selected, metric);
    const combine = tree.combiner(metric);
    const lanes = byLane(page, spread, tree.mask(kept), combine);
    const bars = threads ? byThread(page, lanes) : byRank(page, lanes, combine);
    const plotted = bars.values.reduce(combine, 0);
    return { bars, kept: tree.total(kept, metric), plotted };
  }, [page, tree, spread, selected, metric, threads]);
  const total = tree.total(selected, metric);
  return (
    <section class="across" aria-busy={!found}>
      <h3>
        {threads ? "Across threads" : "Across ranks"}
        {session.tree !== tree && ", in the whole run"}
        {hybrid && (
          <label>
            <input
              type="checkbox"
              checked={threads}
              onChange={() => choose({ threads: !threads })}
            />
            each thread
          </label>
        )}
      </h3>
      {found && (found.plotted > 0 || total === 0) && <Plot session={session} bars={found.bars} />}
      {found && found.kept < total && (
        <p class="muted">
          {`Pruned from the plot: ${percent(total - found.kept, total)} of the selection, in contexts too small to keep by rank.`}
        </p>
      )}
      {found && found.kept - found.plotted > NOTABLE_SHARE * total && (
        <p class="muted">
          {`${percent(found.kept - found.plotted, total)} of the selection is in helper threads, helper processes or devices, which have no bar.`}
        </p>
      )}
    </section>
  );
}
