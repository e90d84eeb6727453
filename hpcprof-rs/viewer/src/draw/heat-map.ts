// Paints a matrix with one pixel for each square, on a logarithmic scale.

import type { Measure } from "../data/schema.ts";
import { css, mix, type Rgb, type Theme } from "./palette.ts";

const COOL: Rgb = [86, 180, 233];
/** The least value is still told from an empty square. */
const FAINTEST = 0.25;

/** From 0 for the least value to 1 for the greatest. Lightness falls all the way, or in the dark rises. */
export function heat(position: number, { paper, ink }: Theme): Rgb {
  return position < 0.5
    ? mix(paper, COOL, FAINTEST + (1 - FAINTEST) * 2 * position)
    : mix(COOL, ink, 1.6 * (position - 0.5));
}

export function range({ squares }: Measure): [least: number, most: number] {
  const values = squares.map(([, , value]) => value);
  const most = values.reduce((a, b) => Math.max(a, b));
  // Values that are nearly alike would otherwise span the whole scale.
  return [values.reduce((a, b) => Math.min(a, b), most / 2), most];
}

export function paintSquares(
  canvas: HTMLCanvasElement,
  side: number,
  measure: Measure,
  theme: Theme,
): void {
  Object.assign(canvas, { width: side, height: side });
  const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
  const [least, most] = range(measure);
  const span = Math.log(most / least);
  for (const [row, column, value] of measure.squares) {
    pen.fillStyle = css(heat(1 - Math.log(most / value) / span, theme));
    pen.fillRect(column, row, 1, 1);
  }
}
