// The calling-context tree. In preorder, a context's descendants are the numbers up to its `end`.

import { at } from "./at.ts";
import { type Combine, combiner } from "./combine.ts";
import { ACTIVITIES, type Activity, type Frame, type Page } from "./schema.ts";

export const ROOT = 0;

export interface Costs {
  /** With callees. */
  total: Float64Array;
  /** Without callees, but with the loops that the context holds. */
  self: Float64Array;
}

/** The part of a metric's exclusive value in each context that counts, or `null` for all of it. */
export type Filter = (metric: number) => Float64Array | null;

interface Shape {
  ends: Uint32Array;
  instances: number[][];
}

function shapeOf({ contexts: { up, frame }, frames }: Page): Shape {
  const ends = new Uint32Array(up.length);
  for (let context = up.length - 1; context >= ROOT; context--) {
    const parent = context - at(up, context);
    ends[context] ||= context + 1;
    ends[parent] ||= at(ends, context);
  }
  const instances = frames.map((): number[] => []);
  for (let context = 0; context < up.length; context++) {
    at(instances, at(frame, context)).push(context);
  }
  return { ends, instances };
}

export class Tree {
  readonly size: number;
  /** By metric, each made when it is first needed. */
  private readonly known: Costs[] = [];

  constructor(
    private readonly page: Page,
    private readonly shape = shapeOf(page),
    private readonly filter: Filter = () => null,
  ) {
    this.size = page.contexts.up.length;
  }

  /** The same contexts, with a part of their costs. */
  filtered(filter: Filter): Tree {
    return new Tree(this.page, this.shape, filter);
  }

  costs(metric: number): Costs {
    this.known[metric] ??= this.propagate(metric);
    return this.known[metric];
  }

  combiner(metric: number): Combine {
    return combiner(this.page, metric);
  }

  private propagate(metric: number): Costs {
    const [gaps, values] = at(this.page.metrics, metric).exclusive;
    const [combine, parts] = [this.combiner(metric), this.filter(metric)];
    const total = new Float64Array(this.size);
    for (let index = 0, context = 0; index < gaps.length; index++) {
      context += at(gaps, index);
      total[context] = at(values, index) * (parts ? at(parts, context) : 1);
    }
    const self = total.slice();
    for (let context = this.size - 1; context > ROOT; context--) {
      if (total[context] === 0) continue;
      const parent = this.parent(context);
      total[parent] = combine(at(total, parent), at(total, context));
      if (this.isLoop(context)) self[parent] = combine(at(self, parent), at(self, context));
    }
    return { total, self };
  }

  parent(context: number): number {
    return context - at(this.page.contexts.up, context);
  }

  end(context: number): number {
    return at(this.shape.ends, context);
  }

  frameIndex(context: number): number {
    return at(this.page.contexts.frame, context);
  }

  frame(context: number): Frame {
    return at(this.page.frames, this.frameIndex(context));
  }

  activity(context: number): Activity {
    return at(ACTIVITIES, at(this.page.contexts.activity, context));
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

  /** The function that calls a context's function. */
  caller(context: number): number {
    return this.functionOf(this.parent(this.functionOf(context)));
  }

  /** The flat view's name for the library of a context. */
  library(context: number): string {
    const { library, module } = this.frame(this.functionOf(context));
    return library ?? module;
  }

  /** Every context of a frame, in order. */
  contextsOf(frame: number): number[] {
    return at(this.shape.instances, frame);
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
    return combineAt(this.costs(metric).total, this.outermost(contexts), this.combiner(metric));
  }

  self(contexts: number[], metric: number): number {
    return combineAt(this.costs(metric).self, contexts, this.combiner(metric));
  }

  heaviest(contexts: number[], metric: number): number {
    const { total } = this.costs(metric);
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
