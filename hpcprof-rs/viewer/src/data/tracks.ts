// A trace arranged for drawing: where each stretch ends, and what ran at a chosen depth.

import { at } from "./at.ts";
import type { Trace } from "./schema.ts";
import { ROOT, type Tree } from "./tree.ts";

/** The first depth shown is the first at which no function has more of the time than this. */
const DOMINANT_SHARE = 0.7;

export interface Cut {
  /** For each context, its ancestor at the depth, or its own function if that is shallower. */
  ancestors: Uint32Array;
  /** Each frame's share of the traced time, the largest first. */
  shares: [frame: number, share: number][];
}

export class Tracks {
  readonly deepest: number;
  /** For each track, where each of its stretches ends. */
  readonly ends: Float64Array[];
  /** The contexts of tracks that are not threads, which are shown at any depth. */
  private readonly pinned: Uint8Array;
  private readonly depths: Uint32Array;
  private readonly time: Float64Array;

  constructor(
    readonly trace: Trace,
    private readonly tree: Tree,
  ) {
    this.depths = new Uint32Array(tree.size);
    for (let context = 1; context < tree.size; context++) {
      this.depths[context] = at(this.depths, tree.parent(context)) + (tree.isLoop(context) ? 0 : 1);
    }
    this.time = new Float64Array(tree.size);
    this.pinned = new Uint8Array(tree.size);
    this.ends = trace.tracks.map(({ lengths, contexts, thread }) => {
      if (!thread) for (const context of contexts) this.pinned[tree.functionOf(context)] = 1;
      const ends = new Float64Array(lengths.length);
      for (let index = 0, now = 0; index < lengths.length; index++) {
        const context = at(contexts, index);
        this.time[context] = at(this.time, context) + at(lengths, index);
        now += at(lengths, index);
        ends[index] = now;
      }
      return ends;
    });
    this.time[ROOT] = 0;
    this.deepest = this.depths.reduce(
      (most, depth, context) => (this.time[context] ? Math.max(most, depth) : most),
      1,
    );
  }

  /** The index of a track's stretch at a time. After the last, it is their number. */
  stretchAt(track: number, microseconds: number): number {
    const ends = at(this.ends, track);
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (at(ends, middle) <= microseconds) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  cut(depth: number): Cut {
    const ancestors = new Uint32Array(this.tree.size);
    const times = new Map<number, number>();
    let whole = 0;
    for (let context = 1; context < this.tree.size; context++) {
      const shown =
        (at(this.depths, context) <= depth || this.pinned[context]) && !this.tree.isLoop(context);
      ancestors[context] = shown ? context : at(ancestors, this.tree.parent(context));
      const time = at(this.time, context);
      if (time === 0) continue;
      const frame = this.tree.frameIndex(at(ancestors, context));
      times.set(frame, (times.get(frame) ?? 0) + time);
      whole += time;
    }
    const shares = [...times].map(([frame, time]): [number, number] => [frame, time / whole]);
    return { ancestors, shares: shares.sort(([, a], [, b]) => b - a) };
  }

  /** The depth at which the program's phases first differ. */
  tellingDepth(): number {
    const totals = this.time.slice();
    const largest = new Float64Array(this.deepest + 1);
    for (let context = this.tree.size - 1; context > ROOT; context--) {
      const [parent, depth] = [this.tree.parent(context), at(this.depths, context)];
      totals[parent] = at(totals, parent) + at(totals, context);
      if (depth <= this.deepest) largest[depth] = Math.max(at(largest, depth), at(totals, context));
    }
    const limit = DOMINANT_SHARE * at(totals, ROOT);
    const depth = largest.findIndex((time, depth) => depth > 0 && time <= limit);
    return depth < 0 ? this.deepest : depth;
  }
}
