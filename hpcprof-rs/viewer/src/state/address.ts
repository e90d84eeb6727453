// What the user has chosen, kept after the `#` of the page's address.

import { useCallback, useLayoutEffect, useMemo, useState } from "preact/hooks";

/** Browsers refuse an address that changes as fast as a wheel turns: Safari, 100 times in 10 s. */
const WRITE_INTERVAL_MS = 110;

const DEFAULTS = {
  view: "",
  metric: "",
  /** The selected context, and whether its frame is meant wherever it occurs. */
  context: 0,
  everywhere: false,
  /** In the bottom-up view, through how many of the context's callers the selected row goes. */
  callers: 0,
  /** The selected row, where that is a library of the flat view, or a call site counted from 1. */
  library: "",
  site: 0,
  /** The open rows of each tree table, as `rows/open.ts` spells them. */
  "top-down": "",
  "bottom-up": "",
  flat: "",
  /** Whether the plot has a bar for each thread of each rank. */
  threads: false,
  /** The context that fills the flame graph's width. If empty, it is as the selection needs. */
  zoom: "",
  /** What the matrix shows, and the area that it is zoomed to. */
  measure: "",
  row: 0,
  column: 0,
  span: 0,
  search: "",
  sort: "",
  ascending: false,
  /** The timeline's depth (0 lets it choose), and its window as shares of the time and tracks. */
  depth: 0,
  left: 0,
  right: 1,
  top: 0,
  bottom: 1,
  theme: "",
};

export type Choices = typeof DEFAULTS;
export type Choose = (changes: Partial<Choices>) => void;

function parse(hash: string): Choices {
  const given = new URLSearchParams(hash.slice(1));
  const pairs = Object.entries(DEFAULTS).map(([name, fallback]) => {
    const text = given.get(name);
    if (text === null || typeof fallback === "string") return [name, text ?? fallback];
    if (typeof fallback === "boolean") return [name, text === "true"];
    return [name, Number(text) >= 0 ? Number(text) : fallback];
  });
  return Object.fromEntries(pairs);
}

function print(choices: Choices): string {
  const changed = Object.entries(choices).filter(
    ([name, value]) => value !== DEFAULTS[name as keyof Choices],
  );
  return `#${new URLSearchParams(changed.map(([name, value]) => [name, String(value)]))}`;
}

/** Writes choices to the address: at once, unless it has only just done so. */
class Writer {
  private timer = 0;
  private unwritten: string | null = null;
  private writtenAt = Number.NEGATIVE_INFINITY;

  write(choices: Choices): void {
    const [shown, wanted] = [parse(location.hash), print(choices)];
    // The back button steps through views, not through every click within one.
    if (shown.view !== choices.view) {
      this.flush();
      history.pushState(null, "", wanted);
      return;
    }
    this.drop();
    if (print(shown) === wanted) return;
    this.unwritten = wanted;
    const [{ hash }, wait] = [location, this.writtenAt + WRITE_INTERVAL_MS - performance.now()];
    // A navigation changes the address before it sends its event.
    const later = (): void => (location.hash === hash ? this.flush() : this.drop());
    if (wait > 0) this.timer = window.setTimeout(later, wait);
    else this.flush();
  }

  private drop(): void {
    clearTimeout(this.timer);
    this.unwritten = null;
  }

  private flush(): void {
    if (this.unwritten !== null) {
      history.replaceState(null, "", this.unwritten);
      this.writtenAt = performance.now();
    }
    this.drop();
  }
}

export function useAddress(): [Choices, Choose] {
  const [choices, setChoices] = useState(() => parse(location.hash));
  const writer = useMemo(() => new Writer(), []);
  useLayoutEffect(() => {
    const follow = (): void => setChoices(parse(location.hash));
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  useLayoutEffect(() => writer.write(choices), [writer, choices]);
  const choose = useCallback<Choose>(
    (changes) => setChoices((old) => ({ ...old, ...changes })),
    [],
  );
  return [choices, choose];
}

/** The choices that select a context, in place of whatever was selected. */
export function pick(context: number, more: Partial<Choices> = {}): Partial<Choices> {
  return { context, everywhere: false, callers: 0, library: "", site: 0, zoom: "", ...more };
}
