// The timeline's colours: one for each of the costliest functions.

import type { Activity } from "../data/schema.ts";
import type { Cut } from "../data/tracks.ts";
import { ROOT, type Tree } from "../data/tree.ts";
import { GREY, HUES, mix, type Rgb, type Theme } from "./palette.ts";
import { type Inks, pixel } from "./timeline.ts";

/** Waiting and communication choose first, to keep the hues that they have in other views. */
const TURNS: Activity[] = ["idle", "communication", "compute", "other"];

/** By frame. Those that have none are grey. */
export function functionColours(tree: Tree, cut: Cut): Map<number, Rgb> {
  const named = cut.shares.slice(0, HUES.compute.length).map(([frame]) => frame);
  const colours = new Map<number, Rgb>();
  for (const turn of TURNS) {
    for (const frame of named) {
      if (tree.activity(tree.heaviest(tree.contextsOf(frame), 0)) !== turn) continue;
      const taken = [...colours.values()];
      const free = [...HUES[turn], ...HUES.compute].find((hue) => !taken.includes(hue));
      colours.set(frame, free ?? GREY);
    }
  }
  return colours;
}

/** Contexts outside `lit` and their descendants are pale. The first ink is none at all. */
export function contextInks(
  tree: Tree,
  cut: Cut,
  colours: Map<number, Rgb>,
  lit: number[],
  theme: Theme,
): Inks {
  const mask = tree.mask(lit);
  const hues = [GREY, ...colours.values()];
  const places = new Map([...colours.keys()].map((frame, index) => [frame, index + 1]));
  const ofContext = Uint8Array.from(cut.ancestors, (ancestor, context) =>
    context === ROOT
      ? 0
      : 1 + 2 * (places.get(tree.frameIndex(ancestor)) ?? 0) + (mask[context] ? 0 : 1),
  );
  const pixels = hues.flatMap((hue) => [pixel(hue), pixel(mix(theme.paper, hue, 0.3))]);
  return { ofContext, pixels: Uint32Array.from([0, ...pixels]) };
}
