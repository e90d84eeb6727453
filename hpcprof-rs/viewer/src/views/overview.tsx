// The first screen: can the run be trusted, where did the time go, and what to look at.

import { Fragment, type JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { at } from "../data/at.ts";
import type { Overview as Summary } from "../data/schema.ts";
import { ROOT } from "../data/tree.ts";
import { css, shareColour } from "../draw/palette.ts";
import { percent, seconds } from "../format.ts";
import { pick } from "../state/address.ts";
import type { ViewProps } from "../state/session.ts";
import { BarChart } from "../widgets/bar-chart.tsx";
import { useFirstFocus } from "../widgets/focus.ts";
import { Legend } from "../widgets/legend.tsx";
import { HotFunctions } from "./hot-functions.tsx";

const WHOLE_RUN = [ROOT];

type Props = ViewProps & { summary: Summary };

function TimeSplits({ summary: { splits, efficiency } }: Props): JSX.Element {
  return (
    <section class={efficiency.length > 0 ? "card" : "card full"}>
      {splits.map(([title, parts]) => (
        <Fragment key={title}>
          <h2>{title}</h2>
          <div class="split">
            {parts.map(({ label, caption, share }) => (
              <i
                key={label}
                title={caption}
                style={{ width: percent(share), background: css(shareColour(label)) }}
              />
            ))}
          </div>
          <Legend items={parts.map(({ caption, label }) => [caption, shareColour(label)])} />
        </Fragment>
      ))}
    </section>
  );
}

function Ranks({ session, summary: { ranks, byRank } }: Props): JSX.Element | null {
  const series = useMemo(
    () => byRank.map(([label, values]) => ({ colour: shareColour(label), values })),
    [byRank],
  );
  if (ranks.length < 2 || series.length === 0) return null;
  return (
    <section class="card full">
      <h2>Time of each rank</h2>
      <Legend items={byRank.map(([label]) => [label, shareColour(label)])} />
      <BarChart
        title="Time of each rank"
        labels={ranks}
        series={series}
        dark={session.dark}
        describe={(rank) =>
          byRank.map(([label, values]) => `${label} ${seconds(at(values, rank))}`).join(" · ")
        }
      />
    </section>
  );
}

function Efficiency({ summary: { efficiency } }: Props): JSX.Element | null {
  if (efficiency.length === 0) return null;
  return (
    <section class="card">
      <h2>Efficiency</h2>
      {efficiency.map(([name, value, meaning]) => (
        <div key={name} class="gauge" style={{ "--share": percent(value) }}>
          <span>
            {name} <small>{meaning}</small>
          </span>
          <b>{value.toFixed(2)}</b>
        </div>
      ))}
    </section>
  );
}

function Findings({ session, summary: { findings } }: Props): JSX.Element {
  return (
    <section class="card full">
      <h2>Findings</h2>
      {findings.length === 0 && <p class="muted">Nothing stands out.</p>}
      <ol class="ranked">
        {findings.map(({ sentence, seconds: stake, context }) => (
          <li key={sentence}>
            <button
              type="button"
              disabled={context === null}
              onClick={() => session.choose(pick(context ?? ROOT, { view: "top-down" }))}
            >
              <b>{stake > 0 && seconds(stake)}</b>
              <span>{sentence}</span>
              {context !== null && <span class="link">Show →</span>}
            </button>
          </li>
        ))}
      </ol>
    </section>
  );
}

export function Overview({ session }: ViewProps): JSX.Element | null {
  const summary = session.page.overview;
  const cards = useRef<HTMLDivElement | null>(null);
  useFirstFocus(cards);
  if (!summary) return null;
  return (
    <div class="overview" ref={cards} tabIndex={-1}>
      <section class="card full trust">
        <h2>Trust</h2>
        <p>{summary.trust.join(" · ")}</p>
        {summary.lines.map(([label, facts]) => (
          <p key={label} class="muted">{`${label}: ${facts.join(" · ")}`}</p>
        ))}
        {summary.warnings.map((warning) => (
          <p key={warning} class="warning">
            {warning}
          </p>
        ))}
      </section>
      <TimeSplits session={session} summary={summary} />
      <Efficiency session={session} summary={summary} />
      <Findings session={session} summary={summary} />
      <Ranks session={session} summary={summary} />
      <section class="card full">
        <h2>{`Functions by self ${at(session.page.metrics, session.metric).name}`}</h2>
        <HotFunctions
          session={session}
          within={WHOLE_RUN}
          also={{ view: "bottom-up", everywhere: true }}
        />
      </section>
      <section class="card full">
        <h2>Run</h2>
        {summary.run.map(([heading, text]) => (
          <p key={heading} style={{ overflowWrap: "anywhere" }}>
            <span class="muted">{heading}</span> {text}
          </p>
        ))}
      </section>
    </div>
  );
}
