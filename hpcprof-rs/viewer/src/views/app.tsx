// The page's frame: the header, the chosen view, and the pane about the selection.

import type { JSX } from "preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { at } from "../data/at.ts";
import type { Page } from "../data/schema.ts";
import type { Tree } from "../data/tree.ts";
import { useSession } from "../state/session.ts";
import { viewsOf } from "./catalogue.tsx";
import { Header } from "./header.tsx";
import { Selection } from "./selection.tsx";
import { StretchBanner } from "./stretch-banner.tsx";

export function App({ page, tree }: { page: Page; tree: Tree }): JSX.Element {
  const views = useMemo(() => viewsOf(page), [page]);
  const [session, view] = useSession(page, tree, views);
  const { name, description, caveat } = at(page.metrics, session.metric);
  const remarks = [session.metric > 0 && description, caveat].filter(Boolean);
  const notes = [
    ...(remarks.length > 0 ? [`${name}: ${remarks.join("; ")}.`] : []),
    ...page.pruning,
  ];
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = session.dark ? "dark" : "light";
  }, [session.dark]);
  return (
    <>
      <Header session={session} views={views} current={view} />
      {!!page.comparison?.warnings.length && (
        <div class="banner caution" role="note">
          {page.comparison.warnings.map((warning, index) => (
            <p key={index}>{warning}</p>
          ))}
        </div>
      )}
      {view.key !== "timeline" && <StretchBanner session={session} view={view} />}
      <div class={view.wide ? "panes wide" : "panes"} aria-busy={session.busy}>
        <main aria-label={view.title}>
          <view.Body key={view.key} session={session} />
        </main>
        {!view.wide && <Selection session={session} byRow={!!view.select} />}
      </div>
      {notes.length > 0 && <footer>{notes.join(" ")}</footer>}
    </>
  );
}
