// The data and the user's choices, as every view receives them.

import { useEffect, useMemo, useState } from "preact/hooks";
import { at } from "../data/at.ts";
import { usePart } from "../data/parts.ts";
import type { Page, Slices } from "../data/schema.ts";
import { type Matches, search } from "../data/search.ts";
import { type Stretch, stretchOf, within } from "../data/stretch.ts";
import { ROOT, type Tree } from "../data/tree.ts";
import { amount, percent } from "../format.ts";
import { type Choices, type Choose, useAddress } from "./address.ts";
import { asChosen, type Select, type Selection } from "./selection.ts";

/** What the session needs to know of a view. */
export interface Reading {
  /** Its name in the address. */
  key: string;
  select?: Select;
  /** Whether its figures are of the whole run, whatever stretch is selected. */
  timeless?: boolean;
}

export interface Session {
  page: Page;
  /** With the costs of the selected stretch, and with those of the whole run. */
  tree: Tree;
  whole: Tree;
  /** What the timeline is zoomed to, whether or not this view can follow it. */
  stretch: Stretch | null;
  /** Whether the stretch's costs are still being unpacked. */
  busy: boolean;
  choices: Choices;
  choose: Choose;
  metric: number;
  selection: Selection;
  matches: Matches | null;
  dark: boolean;
  /** A value of the chosen metric, with its unit and its share of the run. */
  describe(value: number): string;
}

export interface ViewProps {
  session: Session;
}

function useSystemDark(): boolean {
  const query = useMemo(() => matchMedia("(prefers-color-scheme: dark)"), []);
  const [dark, setDark] = useState(query.matches);
  useEffect(() => {
    query.onchange = () => setDark(query.matches);
  }, [query]);
  return dark;
}

export function useSession<View extends Reading>(
  page: Page,
  whole: Tree,
  views: View[],
): [Session, View] {
  const [given, choose] = useAddress();
  const view = views.find(({ key }) => key === given.view) ?? at(views, 0);
  const systemDark = useSystemDark();
  // The address may be a bookmark of another profile.
  const choices = { ...given, context: given.context in page.contexts.up ? given.context : ROOT };
  const metric = Math.max(
    page.metrics.findIndex(({ name }) => name === choices.metric),
    0,
  );
  const stretch = stretchOf(page, choices.left, choices.right);
  const applied = view.timeless || !at(page.metrics, metric).timed ? null : stretch;
  const slices = usePart<Slices>(applied && "slices");
  const tree = useMemo(
    () => (applied && slices ? whole.filtered(within(whole, slices, applied)) : whole),
    [whole, slices, applied?.first, applied?.end],
  );
  const { context, everywhere, callers, library, site } = choices;
  const selection = useMemo(
    () => (view.select ?? asChosen)(page, whole, choices, metric),
    [page, whole, view, metric, context, everywhere, callers, library, site],
  );
  const matches = useMemo(
    () => search(page, tree, choices.search, metric),
    [page, tree, choices.search, metric],
  );
  const describe = (value: number): string =>
    value === 0
      ? "0"
      : `${amount(value, at(page.metrics, metric).unit)} · ${percent(value, tree.total([ROOT], metric))}`;
  const dark = choices.theme === "" ? systemDark : choices.theme === "dark";
  const busy = !!applied && !slices;
  return [
    {
      page,
      tree,
      whole,
      stretch,
      busy,
      choices,
      choose,
      metric,
      selection,
      matches,
      dark,
      describe,
    },
    view,
  ];
}

/** The other metrics that can stand beside the chosen one: in a stretch, those that have times. */
export function otherMetrics({ page, tree, whole, metric }: Session): number[] {
  const fits = (other: number): boolean => tree === whole || at(page.metrics, other).timed;
  return [...page.metrics.keys()].filter((other) => other !== metric && fits(other));
}
