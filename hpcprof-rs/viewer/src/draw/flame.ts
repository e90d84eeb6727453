// Lays out and paints a flame graph, with callers on top.

import { at } from "../data/at.ts";
import { ROOT, type Tree } from "../data/tree.ts";
import { css, GREY, inkOn, mix, type Rgb, type Theme } from "./palette.ts";

export const ROW_HEIGHT = 22;
/** Narrower frames are drawn together as one grey sliver, until the user zooms in. */
const NARROWEST = 1.5;
const NARROWEST_LABEL = 26;
const PADDING = 5;
const OUTER_SCOPE = /^\w+(<[^<>]*>)?::(?!\{lambda\}$)/;

export interface Box {
  context: number;
  x: number;
  width: number;
  /** A caller of the zoomed context, or that context's children too narrow to draw. */
  role: "frame" | "caller" | "sliver";
}

/** The cost of each context that gives it its width. */
export type Widths = Float64Array;

/** In a comparison, code has the longer of its two times, so that what is new or gone is there. */
export function widthsOfBoth(tree: Tree): Widths {
  const sides = [tree.costs(0).total, tree.costs(1).total];
  const widths = new Float64Array(tree.size);
  for (let context = tree.size - 1; context >= ROOT; context--) {
    const children = tree.children(context);
    const own = sides.map((total) =>
      children.reduce((rest, it) => rest - at(total, it), at(total, context)),
    );
    widths[context] = children.reduce((sum, it) => sum + at(widths, it), Math.max(...own));
  }
  return widths;
}

/** The children that cost anything, the costliest first. */
export function rankedChildren(tree: Tree, context: number, total: Widths): number[] {
  const children = tree.children(context).filter((child) => at(total, child) > 0);
  return children.sort((a, b) => at(total, b) - at(total, a));
}

/** The first of some zooms at which a context is wide enough to draw, or else that context. */
export function zoomFor(
  tree: Tree,
  total: Widths,
  context: number,
  zooms: number[],
  width: number,
): number {
  if (at(total, context) === 0) return zooms[0] ?? ROOT;
  const depth = tree.path(context).length;
  const shows = (zoom: number): boolean =>
    !!layOut(tree, total, zoom, width)[depth]?.some((box) => box.context === context);
  return [...zooms, ROOT, tree.parent(context)].find(shows) ?? context;
}

/** The boxes of each row, from left to right. */
export function layOut(tree: Tree, total: Widths, zoom: number, width: number): Box[][] {
  const rows = [ROOT, ...tree.path(zoom)].map((context): Box[] => [
    { context, x: 0, width, role: context === zoom ? "frame" : "caller" },
  ]);
  for (;;) {
    const row: Box[] = [];
    for (const above of at(rows, rows.length - 1)) {
      if (above.role === "sliver") continue;
      let [x, rest] = [above.x, 0];
      const children = rankedChildren(tree, above.context, total);
      // Children of a metric that keeps maxima can add up to more than their parent.
      const sum = children.reduce((all, child) => all + at(total, child), 0);
      const scale = above.width / Math.max(sum, at(total, above.context));
      for (const context of children) {
        const width = at(total, context) * scale;
        if (width < NARROWEST) {
          rest += width;
        } else {
          row.push({ context, x, width, role: "frame" });
          x += width;
        }
      }
      if (rest >= NARROWEST) row.push({ context: above.context, x, width: rest, role: "sliver" });
    }
    if (row.length === 0) return rows;
    rows.push(row);
  }
}

export interface Look {
  theme: Theme;
  fill(context: number): Rgb;
  label(context: number): string;
  /** Stands at the right end of a frame that has the room. */
  figure(context: number): string;
  faded(context: number): boolean;
  outlined(context: number): boolean;
}

/** Shortens a name, first by the namespaces that its neighbours are likely to share. */
function fitted(pen: CanvasRenderingContext2D, name: string, room: number): string {
  let text = name;
  while (OUTER_SCOPE.test(text) && pen.measureText(text).width > room) {
    text = text.replace(OUTER_SCOPE, "");
  }
  let shown = text;
  for (let width = pen.measureText(shown).width; width > room && shown.length > 1; ) {
    shown = `${text.slice(0, Math.max(Math.floor((shown.length * room) / width) - 1, 0))}…`;
    width = pen.measureText(shown).width;
  }
  return shown;
}

export function paintRow(pen: CanvasRenderingContext2D, row: Box[], y: number, look: Look): void {
  const { paper, ink } = look.theme;
  for (const { context, x, width, role } of row) {
    const sliver = role === "sliver";
    const faded = role !== "frame" || look.faded(context);
    const fill = sliver ? GREY : look.fill(context);
    pen.fillStyle = css(faded ? mix(paper, fill, 0.3) : fill);
    pen.beginPath();
    pen.roundRect(x, y, Math.max(width - 1, 1), ROW_HEIGHT - 1, 2);
    pen.fill();
    if (!sliver && look.outlined(context)) {
      pen.strokeStyle = css(ink);
      pen.lineWidth = 2;
      pen.strokeRect(x + 1, y + 1, Math.max(width - 3, 1), ROW_HEIGHT - 3);
    }
    if (width < NARROWEST_LABEL) continue;
    const label = sliver ? "too narrow to draw" : look.label(context);
    pen.fillStyle = css(faded ? mix(paper, ink, 0.65) : inkOn(fill));
    pen.fillText(fitted(pen, label, width - 2 * PADDING), x + PADDING, y + ROW_HEIGHT / 2);
    if (sliver) continue;
    const figure = look.figure(context);
    const left = width - PADDING - 1 - pen.measureText(figure).width;
    if (left < pen.measureText(label).width + 3 * PADDING) continue;
    pen.globalAlpha = 0.75;
    pen.fillText(figure, x + left, y + ROW_HEIGHT / 2);
    pen.globalAlpha = 1;
  }
}
