// The run's name, the tabs, and the controls that every view shares.

import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { at } from "../data/at.ts";
import { matcher } from "../data/search.ts";
import { count, siteText } from "../format.ts";
import { pick } from "../state/address.ts";
import { onKeys } from "../state/keys.ts";
import type { Session, ViewProps } from "../state/session.ts";
import type { View } from "./catalogue.tsx";

/** How many rows of the named tables and of the call sites a search finds, and the first's view. */
function inRows({ page, choices }: Session): { rows: number; view?: string } {
  const matches = matcher(choices.search);
  const found = [
    ...page.tables.flatMap(({ title, rows }) =>
      rows.filter(([name]) => matches(name)).map(() => title),
    ),
    ...page.communication.filter((it) => matches(siteText(it))).map(() => "communication"),
  ];
  return { rows: found.length, view: found[0]?.toLowerCase() };
}

function Search({ session, current }: ViewProps & { current: View }): JSX.Element {
  const { tree, choices, choose, matches, metric, selection } = session;
  const groups = matches?.groups ?? [];
  const elsewhere = matches && groups.length === 0 ? inRows(session) : null;
  const selectNext = (): void => {
    const frame = tree.frameIndex(selection.context);
    const now = selection.library
      ? -1
      : groups.findIndex((it) => tree.frameIndex(at(it, 0)) === frame);
    const next = groups[(now + 1) % groups.length];
    if (elsewhere?.view) choose({ view: elsewhere.view });
    if (!next) return;
    const everywhere = next.length === tree.contextsOf(tree.frameIndex(at(next, 0))).length;
    const view = current.wide ? "flame" : choices.view;
    choose(pick(tree.heaviest(next, metric), { everywhere, view }));
  };
  const leave = (): void => {
    choose({ search: "" });
    document.querySelector<HTMLElement>("main [tabindex]")?.focus();
  };
  const rows = elsewhere?.rows ? `${count(elsewhere.rows)} found` : "nothing found";
  return (
    <search>
      <output>
        {matches &&
          (elsewhere ? rows : `${count(groups.length)} found · ${session.describe(matches.total)}`)}
      </output>
      <input
        id="search"
        type="search"
        aria-label="Search"
        placeholder="Search  ( / )"
        title="Enter selects the next match"
        value={choices.search}
        onInput={(event) => choose({ search: event.currentTarget.value })}
        onKeyDown={onKeys({ Enter: selectNext, Escape: leave })}
      />
    </search>
  );
}

export function Header(props: ViewProps & { views: View[]; current: View }): JSX.Element {
  const { session, views, current } = props;
  const { page, choose, dark } = session;
  const shortcuts = useRef(
    onKeys({
      "/": () => document.getElementById("search")?.focus(),
      ...Object.fromEntries(
        views.map(({ key }, index) => [index + 1, () => choose({ view: key })]),
      ),
    }),
  );
  useLayoutEffect(() => {
    document.onkeydown = (event) => {
      const typing = event.target instanceof HTMLElement && event.target.id === "search";
      if (!typing) shortcuts.current(event);
    };
  }, []);
  return (
    <header>
      <div class="masthead">
        <h1>{page.title}</h1>
        <p>{page.facts.join(" · ")}</p>
        <Search session={session} current={current} />
        <select
          aria-label="Metric"
          value={at(page.metrics, session.metric).name}
          onChange={(event) => choose({ metric: event.currentTarget.value })}
        >
          {page.metrics.map(({ name, description }) => (
            <option key={name} title={description}>
              {name}
            </option>
          ))}
        </select>
        <button type="button" onClick={() => choose({ theme: dark ? "light" : "dark" })}>
          {dark ? "Light" : "Dark"}
        </button>
      </div>
      <nav>
        {views.map(({ key, title }, index) => (
          <button
            key={key}
            type="button"
            title={index < 9 ? `Key ${index + 1}` : undefined}
            aria-current={key === current.key ? "page" : undefined}
            onClick={() => choose({ view: key })}
          >
            {title}
          </button>
        ))}
      </nav>
    </header>
  );
}
