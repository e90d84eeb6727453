// Who sends what to whom, and who waits for whom, as a heat map. A click zooms in.

import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { at } from "../data/at.ts";
import { usePart } from "../data/parts.ts";
import type { Matrix, Measure } from "../data/schema.ts";
import { around, type Squares, squaresOf } from "../data/squares.ts";
import { heat, paintSquares, range } from "../draw/heat-map.ts";
import { css, themeOf } from "../draw/palette.ts";
import { clamp, pointOf } from "../draw/surface.ts";
import { amount, count, percent } from "../format.ts";
import type { ViewProps } from "../state/session.ts";
import { Tooltip } from "../widgets/tooltip.tsx";

const MOST_TICKS = 8;
const ZOOM_STEP = 8;
const FEWEST_CELLS = 16;

interface Props extends ViewProps {
  matrix: Matrix;
  measure: Measure;
  squares: Squares;
}

function ranksFrom({ ranks }: Matrix, first: number, length: number): string {
  const last = Math.min(first + length, ranks) - 1;
  return first === last ? `${first}` : `${first}-${last}`;
}

function Picture({ session: { choose, dark }, matrix, measure, squares }: Props): JSX.Element {
  const { row, column, span, side, ranksPerSquare, values } = squares;
  const [rows, columns] = measure.axes;
  const canvas = useRef<HTMLCanvasElement | null>(null);
  useLayoutEffect(() => {
    if (canvas.current) paintSquares(canvas.current, squares, themeOf(dark));
  }, [squares, dark]);
  const [hover, setHover] = useState<{ event: MouseEvent; x: number; y: number } | null>(null);
  const squareAt = (event: MouseEvent): { x: number; y: number } => {
    const [{ x, y }, width] = [pointOf(event), canvas.current?.offsetWidth ?? 1];
    const square = (at: number): number => clamp(Math.floor((at / width) * side), 0, side - 1);
    return { x: square(x), y: square(y) };
  };
  const closer = Math.max(Math.ceil(span / ZOOM_STEP), FEWEST_CELLS * measure.ranksPerCell);
  const zoom = (event: MouseEvent): void => {
    const { x, y } = squareAt(event);
    setHover(null);
    choose(around(row + y * ranksPerSquare, column + x * ranksPerSquare, closer));
  };
  const every = 2 ** Math.ceil(Math.log2(Math.max(side / MOST_TICKS, 1)));
  const ticks = (edge: "left" | "top", first: number): JSX.Element[] =>
    Array.from({ length: Math.ceil(side / every) }, (_, index) => (
      <span key={index} style={{ [edge]: percent(index * every + 0.5, side) }}>
        {first + index * every * ranksPerSquare}
      </span>
    ));
  const ranksOf = (first: number, square: number): string =>
    ranksFrom(matrix, first + square * ranksPerSquare, ranksPerSquare);
  return (
    <figure>
      <div class="columns">
        {ticks("left", column)}
        <b>{columns}</b>
      </div>
      <div class="rows">
        {ticks("top", row)}
        <b>{rows}</b>
      </div>
      <canvas
        ref={canvas}
        role="img"
        aria-label={`${measure.name} between ranks`}
        style={{ cursor: closer < span ? "zoom-in" : "auto" }}
        onMouseMove={(event) => setHover({ event, ...squareAt(event) })}
        onMouseLeave={() => setHover(null)}
        onClick={closer < span ? zoom : undefined}
      />
      {hover && (
        <Tooltip event={hover.event}>
          <b>{amount(values[hover.y * side + hover.x] ?? 0, measure.unit)}</b>
          {`${rows} ${ranksOf(row, hover.y)}, ${columns} ${ranksOf(column, hover.x)}`}
        </Tooltip>
      )}
    </figure>
  );
}

function Figures({ session: { choose, dark }, matrix, measure, squares }: Props): JSX.Element {
  const { name, unit, axes, ranksPerCell } = measure;
  const ramp = [0, 0.5, 1].map((position) => css(heat(position, themeOf(dark))));
  const [least, most] = range(squares);
  return (
    <div class="card">
      <div class="toolbar">
        {matrix.measures.map((it) => (
          <button
            key={it.name}
            type="button"
            aria-pressed={it === measure}
            onClick={() => choose({ measure: it.name })}
          >
            {it.name}
          </button>
        ))}
        <span class="hint" />
        <button
          type="button"
          disabled={squares.span >= matrix.ranks}
          onClick={() => choose({ row: 0, column: 0, span: 0 })}
        >
          Reset zoom
        </button>
      </div>
      <p class="ramp">
        {amount(least, unit)}
        <i style={{ background: `linear-gradient(90deg, ${ramp})` }} />
        {amount(most, unit)}
        <small>logarithmic</small>
      </p>
      {matrix.totals.map(([heading, text]) => (
        <p key={heading}>
          <b>{heading}</b> {text}
        </p>
      ))}
      <table>
        <tr>
          {[...axes, name].map((heading) => (
            <th key={heading}>{heading}</th>
          ))}
        </tr>
        {squares.largest.map(([row, column, value], index) => (
          <tr key={index} onClick={() => choose(around(row, column, FEWEST_CELLS * ranksPerCell))}>
            <td>{ranksFrom(matrix, row, ranksPerCell)}</td>
            <td>{ranksFrom(matrix, column, ranksPerCell)}</td>
            <td>{amount(value, unit)}</td>
          </tr>
        ))}
      </table>
      <p class="muted">
        {squares.ranksPerSquare > 1 &&
          `A square sums ${count(squares.ranksPerSquare)} ranks on each side. `}
        {ranksPerCell > 1 && `Pruned to groups of ${count(ranksPerCell)} ranks. `}
        The bytes and messages of collectives are not in the matrix.
      </p>
    </div>
  );
}

export function MatrixView({ session }: ViewProps): JSX.Element {
  const { measure: wanted, row, column, span } = session.choices;
  const matrix = usePart<Matrix>("matrix");
  const shown = useMemo(() => {
    if (!matrix) return null;
    const measure = matrix.measures.find(({ name }) => name === wanted) ?? at(matrix.measures, 0);
    return { matrix, measure, squares: squaresOf(measure, matrix.ranks, { row, column, span }) };
  }, [matrix, wanted, row, column, span]);
  if (!shown) return <section aria-busy="true" />;
  return (
    <section class="matrix">
      <Picture session={session} {...shown} />
      <Figures session={session} {...shown} />
    </section>
  );
}
