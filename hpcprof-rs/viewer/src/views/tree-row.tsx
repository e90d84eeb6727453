// One row of a tree table.

import type { JSX } from "preact";
import { ACTIVITY, css } from "../draw/palette.ts";
import { percent, remarks } from "../format.ts";
import type { Column } from "../rows/columns.ts";
import type { Entry } from "../rows/outline.ts";
import type { Row } from "../rows/row.ts";
import type { ViewProps } from "../state/session.ts";
import { Name } from "../widgets/name.tsx";

interface Props extends ViewProps {
  entry: Entry;
  columns: Column[];
  indent: number;
  current: boolean;
  onSelect(): void;
  onToggle(): void;
}

function Cell({ column, row }: { column: Column; row: Row }): JSX.Element {
  const value = column.measure(row);
  const share = column.whole === null ? null : percent(value, column.whole);
  return (
    <span
      class={share ? "cell shared" : "cell"}
      role="gridcell"
      style={{ "--share": share, width: `${column.width}px` }}
    >
      {column.text(row)}
      {value !== 0 && share && <small>{share}</small>}
    </span>
  );
}

export function TreeRow(props: Props): JSX.Element {
  const { page, tree, matches } = props.session;
  const { row, open, depth } = props.entry;
  const context = row.named[0];
  const frame = context === undefined ? null : tree.frame(context);
  const found = !!matches && (frame ? row.named.some(matches.has) : row.counted.every(matches.has));
  const toggle = (event: MouseEvent): void => {
    event.stopPropagation();
    props.onToggle();
  };
  return (
    <div
      class="row"
      id={props.current ? "cursor" : undefined}
      role="row"
      aria-level={depth + 1}
      aria-selected={props.current}
      aria-expanded={row.expandable ? !!open : undefined}
      onClick={props.onSelect}
      onDblClick={props.onToggle}
    >
      <span class="name" role="gridcell" style={{ paddingLeft: `${props.indent}px` }}>
        <span
          class="twisty"
          role="none"
          onClick={toggle}
          onDblClick={(event) => event.stopPropagation()}
        />
        {context !== undefined && (
          <i style={{ background: css(ACTIVITY[tree.activity(context)]) }} />
        )}
        <Name
          text={frame?.name ?? row.library ?? ""}
          title={frame?.fullName}
          class={`${frame?.kind ?? "library"}${found ? " found" : ""}`}
        />
        {frame && <small>{remarks(page, row.named).join(" · ")}</small>}
      </span>
      {props.columns.map((column) => (
        <Cell key={column.key} column={column} row={row} />
      ))}
    </div>
  );
}
