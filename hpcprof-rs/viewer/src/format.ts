// Numbers as people read them.

import { at } from "./data/at.ts";
import type { CallSite, Page, Unit } from "./data/schema.ts";

const TIME_UNITS = ["ns", "µs", "ms", "s"];
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

function scaled(value: number, step: number, units: string[]): string {
  let [rest, unit] = [value, 0];
  for (; Math.abs(rest) >= step && unit < units.length - 1; unit++) rest /= step;
  const exact = Math.abs(rest) >= 100 || (step === 1024 && Number.isInteger(rest));
  return `${exact ? count(rest) : rest.toPrecision(3)} ${units[unit]}`;
}

/** `Intl` would delay the first screen, for which it loads its locale. */
export function count(value: number): string {
  return value.toFixed().replace(/\B(?=(\d{3})+$)/g, ",");
}

export function bytes(value: number): string {
  return scaled(value, 1024, BYTE_UNITS);
}

export function amount(value: number, unit: Unit): string {
  if (value === 0 || unit === "count") return count(value);
  if (unit === "nanoseconds") return scaled(value, 1000, TIME_UNITS);
  return unit === "bytes" ? bytes(value) : `${count(value)} ${unit}`;
}

export function seconds(value: number): string {
  return amount(value * 1e9, "nanoseconds");
}

export function percent(part: number, all = 1): string {
  return `${(all > 0 ? (100 * part) / all : 0).toFixed(1)}%`;
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** Where contexts of one frame are: `solver.c:120`, or the library if no line is known. */
export function place(page: Page, contexts: number[]): string {
  const frame = at(page.frames, at(page.contexts.frame, at(contexts, 0)));
  const call = page.contexts.calledAt[at(contexts, 0)];
  const isThere = (context: number): boolean => `${page.contexts.calledAt[context]}` === `${call}`;
  if (call && contexts.every(isThere)) return `at ${baseName(at(page.files, call[0]))}:${call[1]}`;
  const file = frame.file === null ? undefined : page.files[frame.file];
  if (!file) return frame.module;
  return frame.line > 0 ? `${baseName(file)}:${frame.line}` : baseName(file);
}

/** What stands beside the name of contexts of one frame. A loop's name says where it is. */
export function remarks(page: Page, contexts: number[]): string[] {
  const { frame, inlined, recursions } = page.contexts;
  if (at(page.frames, at(frame, at(contexts, 0))).kind === "loop") return [];
  const levels =
    1 + contexts.reduce((most, context) => Math.max(most, recursions[context] ?? 0), 0);
  return [
    contexts.every((context) => inlined[context]) ? "inlined" : "",
    levels > 1 ? `recursive, ${count(levels)} deep` : "",
    place(page, contexts),
  ].filter(Boolean);
}

export function siteText(site: CallSite): string {
  return `${site.function} · ${site.origin}`;
}
