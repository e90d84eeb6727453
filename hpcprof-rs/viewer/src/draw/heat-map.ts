// Paints a matrix with one pixel for each square, on a logarithmic scale.

import type { Squares } from "../data/squares.ts";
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

export function range({ values }: Squares): [least: number, most: number] {
  const most = values.reduce((a, b) => Math.max(a, b));
  // Values that are nearly alike would otherwise span the whole scale.
  return [values.reduce((least, it) => Math.min(least, it || least), most / 2), most];
}

export function paintSquares(canvas: HTMLCanvasElement, squares: Squares, theme: Theme): void {
  const { side, values } = squares;
  Object.assign(canvas, { width: side, height: side });
  const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
  const [least, most] = range(squares);
  values.forEach((value, index) => {
    if (value === 0) return;
    pen.fillStyle = css(heat(1 - Math.log(most / value) / Math.log(most / least), theme));
    pen.fillRect(index % side, Math.floor(index / side), 1, 1);
  });
}
