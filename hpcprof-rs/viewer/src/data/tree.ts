// The calling-context tree. In preorder, a context's descendants are the numbers up to its `end`.

import { at } from "./at.ts";
import { type Combine, combiner } from "./combine.ts";
import type { Activity, Frame, Page } from "./schema.ts";

export const ROOT = 0;

export interface Costs {
  /** With callees. */
  total: Float64Array;
  /** Without callees, but with the loops that the context holds. */
  self: Float64Array;
}

export class Tree {
  readonly size: number;
  readonly costs: Costs[];
  private readonly ends: Uint32Array;
  private readonly instances: number[][];

  constructor(private readonly page: Page) {
    this.size = page.contexts.parent.length;
    this.ends = Uint32Array.from(page.contexts.parent, (_, context) => context + 1);
    for (let context = this.size - 1; context > ROOT; context--) {
      const parent = this.parent(context);
      this.ends[parent] = Math.max(this.end(parent), this.end(context));
    }
    this.instances = page.frames.map(() => []);
    for (let context = 0; context < this.size; context++) {
      at(this.instances, this.frameIndex(context)).push(context);
    }
    this.costs = page.metrics.map(({ exclusive }, metric) =>
      this.propagate(exclusive, this.combiner(metric)),
    );
  }

  combiner(metric: number): Combine {
    return combiner(this.page, metric);
  }

  private propagate(exclusive: number[], combine: Combine): Costs {
    const total = Float64Array.from(exclusive);
    const self = total.slice();
    for (let context = this.size - 1; context > ROOT; context--) {
      const parent = this.parent(context);
      total[parent] = combine(at(total, parent), at(total, context));
      if (this.isLoop(context)) self[parent] = combine(at(self, parent), at(self, context));
    }
    return { total, self };
  }

  parent(context: number): number {
    return at(this.page.contexts.parent, context);
  }

  end(context: number): number {
    return at(this.ends, context);
  }

  frameIndex(context: number): number {
    return at(this.page.contexts.frame, context);
  }

  frame(context: number): Frame {
    return at(this.page.frames, this.frameIndex(context));
  }

  activity(context: number): Activity {
    return at(this.page.contexts.activity, context);
  }

  isLoop(context: number): boolean {
    return this.frame(context).kind === "loop";
  }

  holds(ancestor: number, context: number): boolean {
    return ancestor <= context && context < this.end(ancestor);
  }

  children(context: number): number[] {
    const children = [];
    for (let child = context + 1; child < this.end(context); child = this.end(child)) {
      children.push(child);
    }
    return children;
  }

  /** From a child of the root down to the context. */
  path(context: number): number[] {
    const path = [];
    for (let step = context; step !== ROOT; step = this.parent(step)) path.push(step);
    return path.reverse();
  }

  /** The context itself, or the function around it if it is a loop. */
  functionOf(context: number): number {
    let found = context;
    while (this.isLoop(found)) found = this.parent(found);
    return found;
  }

  /** Every context of a frame, in order. */
  contextsOf(frame: number): number[] {
    return at(this.instances, frame);
  }

  /** Drops from ordered contexts those inside another, so that recursion counts once. */
  outermost(contexts: number[]): number[] {
    let end = 0;
    return contexts.filter((context) => {
      if (context < end) return false;
      end = this.end(context);
      return true;
    });
  }

  total(contexts: number[], metric: number): number {
    return combineAt(at(this.costs, metric).total, this.outermost(contexts), this.combiner(metric));
  }

  self(contexts: number[], metric: number): number {
    return combineAt(at(this.costs, metric).self, contexts, this.combiner(metric));
  }

  heaviest(contexts: number[], metric: number): number {
    const { total } = at(this.costs, metric);
    return contexts.reduce((best, next) => (at(total, next) > at(total, best) ? next : best));
  }

  /** A 1 for each of the contexts and their descendants. */
  mask(contexts: number[]): Uint8Array {
    const mask = new Uint8Array(this.size);
    for (const context of this.outermost(contexts)) mask.fill(1, context, this.end(context));
    return mask;
  }
}

function combineAt(values: Float64Array, indices: number[], combine: Combine): number {
  return indices.reduce((all, index) => combine(all, at(values, index)), 0);
}
