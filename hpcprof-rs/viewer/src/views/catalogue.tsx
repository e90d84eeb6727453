// The views, in the order of their tabs. A new view is a file in this folder and a line here.

import type { JSX } from "preact";
import type { Page, Table } from "../data/schema.ts";
import { bottomUp } from "../rows/bottom-up.ts";
import { flat } from "../rows/flat.ts";
import { topDown } from "../rows/top-down.ts";
import { byRow, bySite } from "../state/selection.ts";
import type { Reading, ViewProps } from "../state/session.ts";
import { Communication } from "./communication.tsx";
import { FlameGraph } from "./flame-graph.tsx";
import { MatrixView } from "./matrix.tsx";
import { Overview } from "./overview.tsx";
import { TextTable } from "./text-table.tsx";
import { Timeline } from "./timeline.tsx";
import { type Kind, TreeTable } from "./tree-table.tsx";

export interface View extends Reading {
  title: string;
  Body(props: ViewProps): JSX.Element | null;
  /** Whether it takes the room of the pane about the selection. */
  wide?: boolean;
}

function treeTable(title: string, kind: Kind): View {
  const Body = ({ session }: ViewProps): JSX.Element => <TreeTable session={session} kind={kind} />;
  return { key: kind.key, title, Body, select: byRow(kind.arrange) };
}

function textTable(table: Table): View {
  const Body = ({ session }: ViewProps): JSX.Element => (
    <TextTable session={session} table={table} />
  );
  return { key: table.title.toLowerCase(), title: table.title, Body, wide: true, timeless: true };
}

export function viewsOf(page: Page): View[] {
  const views: (View | false)[] = [
    !!page.overview && { key: "overview", title: "Overview", Body: Overview, wide: true },
    { key: "flame", title: "Flame graph", Body: FlameGraph },
    treeTable("Top-down", { key: "top-down", arrange: topDown, firstSort: "total" }),
    treeTable("Bottom-up", { key: "bottom-up", arrange: bottomUp, firstSort: "self" }),
    !page.comparison && treeTable("Flat", { key: "flat", arrange: flat, firstSort: "self" }),
    page.communication.length > 0 && {
      key: "communication",
      title: "Communication",
      Body: Communication,
      select: bySite,
      timeless: true,
    },
    !!page.times && { key: "timeline", title: "Timeline", Body: Timeline },
    page.hasMatrix && {
      key: "matrix",
      title: "Matrix",
      Body: MatrixView,
      wide: true,
      timeless: true,
    },
    ...page.tables.map(textTable),
  ];
  return views.filter((view) => view !== false);
}
