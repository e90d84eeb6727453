// How two values of a metric become one.

import { at } from "./at.ts";
import type { Page } from "./schema.ts";

export type Combine = (a: number, b: number) => number;

const add: Combine = (a, b) => a + b;
const larger: Combine = (a, b) => Math.max(a, b);

export function combiner(page: Page, metric: number): Combine {
  return at(page.metrics, metric).maxima ? larger : add;
}
