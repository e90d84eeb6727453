// Paints tracks over time. A pixel stands for all the tracks and all the time that it covers.

import { at } from "../data/at.ts";
import type { Tracks } from "../data/tracks.ts";
import { ROOT } from "../data/tree.ts";
import type { Rgb } from "./palette.ts";
import { clamp, type Point, type Size } from "./surface.ts";

/** A part of the timeline, as shares of the whole time and of all tracks. */
export interface Window {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

export const WHOLE: Window = { left: 0, right: 1, top: 0, bottom: 1 };
const NARROWEST_SHARE = 1e-7;
/** Tracks at least this tall have a gap between them. */
const SEPARATED_HEIGHT = 6;
/** Its multiples fall evenly between the whole numbers. */
const GOLDEN = 0.618_033_988_7;

/** Scales a range about a share of its length and shifts it, staying within 0 and 1. */
export function moved(
  from: number,
  to: number,
  scale: number,
  about: number,
  shift = 0,
): [number, number] {
  const length = clamp((to - from) * scale, NARROWEST_SHARE, 1);
  const start = clamp(from + (to - from - length) * about + shift * length, 0, 1 - length);
  return [start, start + length];
}

/** A window on a trace, at a size on the screen. */
export class Viewport {
  readonly firstTrack: number;
  readonly trackCount: number;

  constructor(
    readonly tracks: Tracks,
    readonly window: Window,
    readonly size: Size,
  ) {
    const all = tracks.trace.tracks.length;
    this.firstTrack = clamp(Math.round(window.top * all), 0, all - 1);
    this.trackCount =
      clamp(Math.round(window.bottom * all), this.firstTrack + 1, all) - this.firstTrack;
  }

  private shareAt(x: number): number {
    const { left, right } = this.window;
    return left + (right - left) * clamp(x / this.size.width, 0, 1);
  }

  timeAt(x: number): number {
    return this.shareAt(x) * this.tracks.trace.microseconds;
  }

  trackAt(y: number): number {
    const row = Math.floor((y / this.size.height) * this.trackCount);
    return this.firstTrack + clamp(row, 0, this.trackCount - 1);
  }

  /** The tracks that a row of pixels stands for. */
  tracksAt(y: number): [first: number, end: number] {
    const [first, next] = [this.trackAt(Math.floor(y)), this.trackAt(Math.floor(y) + 1)];
    const isLast = y + 1 >= this.size.height;
    return [first, isLast ? this.firstTrack + this.trackCount : Math.max(next, first + 1)];
  }

  /** Each context's share of a pixel, the largest first. The root stands for no sample. */
  contextsAt({ x, y }: Point, shownAs: Uint32Array): [context: number, share: number][] {
    const [from, to] = [this.timeAt(Math.floor(x)), this.timeAt(Math.floor(x) + 1)];
    const [first, end] = this.tracksAt(y);
    const shares = new Map<number, number>();
    for (let track = first; track < end; track++) {
      this.walk(track, from, to, (context, start, stop) => {
        const shown = at(shownAs, context);
        shares.set(shown, (shares.get(shown) ?? 0) + (stop - start) / (to - from) / (end - first));
      });
    }
    return [...shares].sort(([, a], [, b]) => b - a);
  }

  private walk(
    track: number,
    from: number,
    to: number,
    visit: (context: number, start: number, stop: number) => void,
  ): void {
    const [ends, { contexts }] = [at(this.tracks.ends, track), at(this.tracks.trace.tracks, track)];
    for (let index = this.tracks.stretchAt(track, from), now = from; now < to; index++) {
      const stop = Math.min(ends[index] ?? to, to);
      visit(contexts[index] ?? ROOT, now, stop);
      now = stop;
    }
  }

  /** The window between two corners. */
  between(a: Point, b: Point): Window {
    const all = this.tracks.trace.tracks.length;
    return {
      left: this.shareAt(Math.min(a.x, b.x)),
      right: this.shareAt(Math.max(a.x, b.x)),
      top: this.trackAt(Math.min(a.y, b.y)) / all,
      bottom: (this.trackAt(Math.max(a.y, b.y)) + 1) / all,
    };
  }

  paint(canvas: HTMLCanvasElement, inks: Inks): void {
    const { width, height } = this.size;
    Object.assign(canvas, { width, height });
    const image = new ImageData(width, height);
    const words = new Uint32Array(image.data.buffer);
    const cover = new Float32Array((width + 1) * inks.pixels.length);
    const separated = height / this.trackCount >= SEPARATED_HEIGHT;
    for (let y = 0; y < height; y++) {
      const [first, end] = this.tracksAt(y);
      if (separated && first !== this.trackAt(y + 1)) continue;
      if (y > 0 && first === this.trackAt(y - 1)) {
        words.copyWithin(y * width, (y - 1) * width, y * width);
        continue;
      }
      cover.fill(0);
      for (let track = first; track < end; track++)
        this.addCover(track, inks, 1 / (end - first), cover);
      dither(cover, inks.pixels, words.subarray(y * width, (y + 1) * width), first);
    }
    canvas.getContext("2d")?.putImageData(image, 0, 0);
  }

  /** Adds how much of each pixel of a row each ink covers in one track. */
  private addCover(
    track: number,
    { ofContext, pixels }: Inks,
    weight: number,
    cover: Float32Array,
  ): void {
    const [from, to] = [this.timeAt(0), this.timeAt(this.size.width)];
    const scale = this.size.width / (to - from);
    this.walk(track, from, to, (context, start, stop) => {
      const [left, right, ink] = [
        (start - from) * scale,
        (stop - from) * scale,
        at(ofContext, context),
      ];
      for (let x = Math.floor(left); x < right; x++) {
        const cell = x * pixels.length + ink;
        cover[cell] = at(cover, cell) + weight * (Math.min(right, x + 1) - Math.max(left, x));
      }
    });
  }
}

export interface Inks {
  /** Each context's index into `pixels`. */
  ofContext: Uint8Array;
  /** From `pixel`. */
  pixels: Uint32Array;
}

/**
 * Gives each pixel one of the inks that cover it, and carries what the others are owed along the
 * row. So every colour is in the legend, its area is its share of the time, and one rank that is
 * unlike its neighbours shows as a dotted line. `seed` keeps the rows from falling into step.
 */
function dither(cover: Float32Array, pixels: Uint32Array, row: Uint32Array, seed: number): void {
  const inks = pixels.length;
  const owed = Float32Array.from(pixels, (_, ink) => (((seed + 1) * (ink + 1) * GOLDEN) % 1) - 0.5);
  for (let x = 0; x < row.length; x++) {
    let best = -1;
    for (let ink = 0; ink < inks; ink++) {
      const part = at(cover, x * inks + ink);
      if (part <= 0) continue;
      owed[ink] = at(owed, ink) + part;
      if (best < 0 || at(owed, ink) > at(owed, best)) best = ink;
    }
    if (best < 0) continue;
    owed[best] = at(owed, best) - 1;
    row[x] = at(pixels, best);
  }
}

/** An opaque colour as image data holds it on a little-endian machine. */
export function pixel([red, green, blue]: Rgb): number {
  return (0xff << 24) | (blue << 16) | (green << 8) | red;
}

/** Round values between two, about `wanted` of them. */
export function ticks(
  from: number,
  to: number,
  wanted: number,
): { step: number; values: number[] } {
  const rough = (to - from) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(from / step);
  const length = Math.floor(to / step) - first + 1;
  return { step, values: Array.from({ length }, (_, index) => (first + index) * step) };
}
