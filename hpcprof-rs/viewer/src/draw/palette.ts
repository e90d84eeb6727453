// Colours for the canvases. The hues are Okabe and Ito's, which colour-blind readers tell apart.

import type { Activity, Frame } from "../data/schema.ts";

export type Rgb = readonly [number, number, number];

const ORANGE: Rgb = [230, 159, 0];
const SKY: Rgb = [86, 180, 233];
const GREEN: Rgb = [0, 158, 115];
const YELLOW: Rgb = [240, 228, 66];
const BLUE: Rgb = [0, 114, 178];
const VERMILION: Rgb = [213, 94, 0];
const PURPLE: Rgb = [204, 121, 167];
export const GREY: Rgb = [150, 157, 168];

const MIDDLE_BRIGHTNESS = 118;

export const SLOWER = VERMILION;
export const FASTER = BLUE;
export const UNCLEAR = YELLOW;

export const ACTIVITY: Record<Activity, Rgb> = {
  compute: SKY,
  communication: ORANGE,
  idle: PURPLE,
  other: GREY,
};

/** Where each function needs a colour of its own, those that suit its work, the best first. */
export const HUES: Record<Activity, Rgb[]> = {
  compute: [SKY, BLUE, GREEN, YELLOW, PURPLE, VERMILION, ORANGE],
  communication: [ORANGE, VERMILION],
  idle: [PURPLE],
  other: [],
};

const darker = (colour: Rgb): Rgb => mix(colour, [0, 0, 0], 0.4);

const SHARES: [label: RegExp, colour: Rgb][] = [
  [/^comput/, SKY],
  [/^kernel$/, BLUE],
  [/^(MPI|transfer)$/, ORANGE],
  [/^communication$/, YELLOW],
  [/^(locks|waiting for ranks)$/, VERMILION],
  [/^(OpenMP idle|waiting for threads)$/, PURPLE],
  [/^OpenMP runtime$/, GREEN],
  [/^(thread waits|blocked)$/, darker(PURPLE)],
  [/^waiting for a CPU$/, darker(YELLOW)],
  [/file|I\/O/, darker(ORANGE)],
  [/GPU|device/, darker(GREEN)],
  [/^unknown$/, darker(GREY)],
];

/** The colour of a kind of time. */
export function shareColour(label: string): Rgb {
  return SHARES.find(([pattern]) => pattern.test(label))?.[1] ?? GREY;
}

export interface Theme {
  paper: Rgb;
  ink: Rgb;
  /** How much of a hue a flame graph's frame takes. */
  strength: number;
}

/** `paper` and `ink` are those of `styles/theme.css`. */
export function themeOf(dark: boolean): Theme {
  return dark
    ? { paper: [24, 28, 35], ink: [232, 236, 242], strength: 0.95 }
    : { paper: [255, 255, 255], ink: [26, 32, 44], strength: 0.8 };
}

export function mix(from: Rgb, to: Rgb, share: number): Rgb {
  const channel = (i: 0 | 1 | 2): number => Math.round(from[i] + (to[i] - from[i]) * share);
  return [channel(0), channel(1), channel(2)];
}

/** Whichever of dark and light text reads better on a colour. */
export function inkOn([red, green, blue]: Rgb): Rgb {
  return themeOf(0.3 * red + 0.59 * green + 0.11 * blue < MIDDLE_BRIGHTNESS).ink;
}

export function css(colour: Rgb): string {
  return `rgb(${colour.join(" ")})`;
}

/** Varies a hue with the frame's name, so that neighbours differ. Loops are paler than functions. */
export function shade(hue: Rgb, frame: Frame, theme: Theme): Rgb {
  let hash = 0;
  for (let i = 0; i < frame.name.length; i++) hash = (hash * 31 + frame.name.charCodeAt(i)) % 1009;
  const share = frame.kind === "loop" ? 0.4 : 0.8 + (0.2 * hash) / 1009;
  return mix(theme.paper, hue, theme.strength * share);
}
