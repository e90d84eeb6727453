// The selection's source, with the cost of each line.

import type { JSX } from "preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { at } from "../data/at.ts";
import { type Annotation, annotate } from "../data/lines.ts";
import { usePart } from "../data/parts.ts";
import type { Source as SourcePart, Text } from "../data/schema.ts";
import { amount, baseName, percent } from "../format.ts";
import type { ViewProps } from "../state/session.ts";
import { useVisibleRows } from "../widgets/visible-rows.ts";
import { HotFunctions } from "./hot-functions.tsx";

const LINE_HEIGHT = 19;

interface Props extends ViewProps {
  annotation: Annotation;
  file: Text;
}

function Listing({ session, annotation, file: { text, remark } }: Props): JSX.Element {
  const { page, metric } = session;
  const path = at(page.files, annotation.file);
  const source = useMemo(() => text?.split(/\r?\n/), [text]);
  // Without the text, the lines that cost something are still worth listing.
  const numbers = useMemo(
    () =>
      source?.map((_, index) => index + 1) ?? [...annotation.lines.keys()].sort((a, b) => a - b),
    [source, annotation],
  );
  const { scroller, size, first, end, onScroll, centre } = useVisibleRows(
    numbers.length,
    LINE_HEIGHT,
  );
  useLayoutEffect(() => centre(numbers.indexOf(annotation.hottest)), [annotation, size.height]);
  const whole = [...annotation.lines.values()].reduce((sum, { total }) => sum + total, 0);
  const format = (value = 0): string => (value ? amount(value, at(page.metrics, metric).unit) : "");
  return (
    <section class="source">
      <h3 title={path}>
        {baseName(path)}
        <small>
          {remark ??
            `cost by line, with callees${session.tree === session.whole ? "" : ", in the whole run"}`}
        </small>
      </h3>
      <div
        class="scroller"
        ref={scroller}
        role="document"
        aria-label="Source"
        tabIndex={0}
        onScroll={onScroll}
      >
        <div
          style={{
            height: `${numbers.length * LINE_HEIGHT}px`,
            paddingTop: `${first * LINE_HEIGHT}px`,
          }}
        >
          {numbers.slice(first, end).map((number) => {
            const cost = annotation.lines.get(number);
            return (
              <div
                key={number}
                class={cost ? "line costly" : "line"}
                style={{ "--share": percent(cost?.total ?? 0, whole) }}
              >
                <span title={cost && `self: ${format(cost.self) || 0}`}>{format(cost?.total)}</span>
                <small aria-current={number === annotation.hottest}>{number}</small>
                <code>{source?.[number - 1]}</code>
              </div>
            );
          })}
        </div>
      </div>
    </section>
  );
}

export function Source({ session }: ViewProps): JSX.Element {
  const { page, whole, metric, selection } = session;
  const part = usePart<SourcePart>("source");
  const annotation = useMemo(
    () => part && !selection.library && annotate(page, part, whole, selection.contexts, metric),
    [page, part, whole, selection, metric],
  );
  if (!part) return <section aria-busy="true" />;
  if (annotation)
    return (
      <Listing session={session} annotation={annotation} file={at(part.texts, annotation.file)} />
    );
  const code = !selection.library && whole.frame(selection.context).module !== "";
  return (
    <section class="inside">
      <h3>
        Costliest functions in it
        <small>{`self ${at(page.metrics, metric).name}`}</small>
      </h3>
      <HotFunctions session={session} within={selection.contexts} also={{}} />
      {code && <p class="muted">No source lines are known. Compile with -g to see them.</p>}
    </section>
  );
}
