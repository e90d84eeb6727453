// What a flame graph's colours mean: the kind of work, or in a comparison the change.

import type { Change } from "../data/schema.ts";
import type { Tree } from "../data/tree.ts";
import {
  ACTIVITY,
  FASTER,
  GREY,
  mix,
  type Rgb,
  SLOWER,
  shade,
  type Theme,
  UNCLEAR,
} from "./palette.ts";

export interface Colouring {
  fill(context: number): Rgb;
  legend: [label: string, colour: Rgb][];
}

export function byActivity(tree: Tree, theme: Theme): Colouring {
  const labels = { compute: "compute", communication: "communication", idle: "idle or waiting" };
  const present = new Set(
    Array.from({ length: tree.size }, (_, context) => tree.activity(context)),
  );
  return {
    fill: (context) => shade(ACTIVITY[tree.activity(context)], tree.frame(context), theme),
    legend: (["compute", "communication", "idle"] as const)
      .filter((activity) => present.has(activity))
      .map((activity) => [labels[activity], mix(theme.paper, ACTIVITY[activity], theme.strength)]),
  };
}

/** Only what the list of changes has is coloured. The larger the change, the deeper the colour. */
export function byChange(changes: Change[], theme: Theme): Colouring {
  const neutral = mix(theme.paper, GREY, 0.25);
  const unclear = mix(theme.paper, UNCLEAR, 0.6);
  const largest = changes.reduce((most, { seconds }) => Math.max(most, Math.abs(seconds)), 0);
  const colour = (share: number): Rgb =>
    mix(neutral, share > 0 ? SLOWER : FASTER, 0.35 + 0.45 * Math.abs(share));
  return {
    fill: (context) => {
      const change = changes.find((it) => it.context === context);
      if (change?.established) return colour(change.seconds / largest);
      return change?.label === "unclear" ? unclear : neutral;
    },
    legend: [
      ["slower", colour(1)],
      ["faster", colour(-1)],
      ["unclear", unclear],
      ["no change listed", neutral],
    ],
  };
}
