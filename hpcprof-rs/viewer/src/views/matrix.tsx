// Who sends what to whom, and who waits for whom, as a heat map.

import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { at } from "../data/at.ts";
import { usePart } from "../data/parts.ts";
import type { Matrix } from "../data/schema.ts";
import { heat, paintSquares, range } from "../draw/heat-map.ts";
import { css, themeOf } from "../draw/palette.ts";
import { clamp, pointOf } from "../draw/surface.ts";
import { amount, count, percent } from "../format.ts";
import type { ViewProps } from "../state/session.ts";
import { Tooltip } from "../widgets/tooltip.tsx";

const MOST_TICKS = 8;
const MOST_LISTED = 12;

function HeatMap({ session, matrix }: ViewProps & { matrix: Matrix }): JSX.Element {
  const { choices, choose, dark } = session;
  const { ranks, ranksPerSquare, measures } = matrix;
  const measure = measures.find(({ name }) => name === choices.measure) ?? at(measures, 0);
  const [rows, columns] = measure.axes;
  const side = Math.ceil(ranks / ranksPerSquare);
  const canvas = useRef<HTMLCanvasElement | null>(null);
  useLayoutEffect(() => {
    if (canvas.current) paintSquares(canvas.current, side, measure, themeOf(dark));
  }, [side, measure, dark]);
  const largest = useMemo(
    () => measure.squares.toSorted((a, b) => b[2] - a[2]).slice(0, MOST_LISTED),
    [measure],
  );
  const scale = useMemo(() => range(measure), [measure]);
  const [hover, setHover] = useState<{ event: MouseEvent; row: number; column: number } | null>(
    null,
  );
  const point = (event: MouseEvent): void => {
    const [{ x, y }, width] = [pointOf(event), canvas.current?.clientWidth ?? 1];
    const square = (at: number): number => clamp(Math.floor((at / width) * side), 0, side - 1);
    setHover({ event, row: square(y), column: square(x) });
  };

  const ranksOf = (square: number): string => {
    const [first, last] = [
      square * ranksPerSquare,
      Math.min((square + 1) * ranksPerSquare, ranks) - 1,
    ];
    return first === last ? `${first}` : `${first}-${last}`;
  };
  const format = (value: number): string => amount(value, measure.unit);
  const every = 2 ** Math.ceil(Math.log2(Math.max(side / MOST_TICKS, 1)));
  const ticks = (edge: "left" | "top"): JSX.Element[] =>
    Array.from({ length: Math.ceil(side / every) }, (_, index) => (
      <span key={index} style={{ [edge]: percent(index * every + 0.5, side) }}>
        {index * every * ranksPerSquare}
      </span>
    ));
  const ramp = [0, 0.5, 1].map((position) => css(heat(position, themeOf(dark))));
  return (
    <section class="matrix">
      <figure>
        <div class="columns">
          {ticks("left")}
          <b>{columns}</b>
        </div>
        <div class="rows">
          {ticks("top")}
          <b>{rows}</b>
        </div>
        <canvas
          ref={canvas}
          role="img"
          aria-label={`${measure.name} between ranks`}
          onMouseMove={point}
          onMouseLeave={() => setHover(null)}
        />
      </figure>
      <div class="card">
        <div class="toolbar">
          {measures.map(({ name }) => (
            <button
              key={name}
              type="button"
              aria-pressed={name === measure.name}
              onClick={() => choose({ measure: name })}
            >
              {name}
            </button>
          ))}
        </div>
        <p class="ramp">
          {format(scale[0])}
          <i style={{ background: `linear-gradient(90deg, ${ramp})` }} />
          {format(scale[1])}
          <small>logarithmic</small>
        </p>
        {matrix.totals.map(([heading, text]) => (
          <p key={heading}>
            <b>{heading}</b> {text}
          </p>
        ))}
        <table>
          <tr>
            {[rows, columns, measure.name].map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
          {largest.map(([row, column, value], index) => (
            <tr key={index}>
              <td>{ranksOf(row)}</td>
              <td>{ranksOf(column)}</td>
              <td>{format(value)}</td>
            </tr>
          ))}
        </table>
        <p class="muted">
          {ranksPerSquare > 1 && `A square sums ${count(ranksPerSquare)} ranks on each side. `}
          The bytes and messages of collectives are not in the matrix.
        </p>
      </div>
      {hover && (
        <Tooltip event={hover.event}>
          <b>
            {format(
              measure.squares.find(
                ([row, column]) => row === hover.row && column === hover.column,
              )?.[2] ?? 0,
            )}
          </b>
          {`${rows} ${ranksOf(hover.row)}, ${columns} ${ranksOf(hover.column)}`}
        </Tooltip>
      )}
    </section>
  );
}

export function MatrixView({ session }: ViewProps): JSX.Element {
  const matrix = usePart<Matrix>("matrix");
  return matrix ? <HeatMap session={session} matrix={matrix} /> : <section aria-busy="true" />;
}
