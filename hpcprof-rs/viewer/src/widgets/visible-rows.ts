// Of a long list of equal rows, only those on screen are in the document.

import type { RefObject } from "preact";
import { useState } from "preact/hooks";
import { clamp, type Size, useSize } from "../draw/surface.ts";

export interface VisibleRows {
  scroller: RefObject<HTMLDivElement | null>;
  size: Size;
  scrolled: number;
  first: number;
  end: number;
  onScroll(): void;
  /** Scrolls to a row unless it is in view: by one step if it is adjacent, else to the middle. */
  show(row: number): void;
  centre(row: number): void;
}

/** `covered` is the height that a fixed heading takes from the rows. */
export function useVisibleRows(count: number, rowHeight: number, covered = 0): VisibleRows {
  const [scroller, size] = useSize<HTMLDivElement>();
  const [scrolled, setScrolled] = useState(0);
  const onScroll = (): void => setScrolled(scroller.current?.scrollTop ?? 0);
  const show = (row: number): void => {
    const element = scroller.current;
    if (!element) return;
    const [top, room] = [row * rowHeight, element.clientHeight - covered - rowHeight];
    const nearest = clamp(element.scrollTop, top - room, top);
    element.scrollTop =
      Math.abs(nearest - element.scrollTop) <= rowHeight ? nearest : top - room / 2;
    onScroll();
  };
  const centre = (row: number): void => {
    const element = scroller.current;
    if (element) element.scrollTop = row * rowHeight - (element.clientHeight - rowHeight) / 2;
    onScroll();
  };
  const first = Math.min(Math.floor(scrolled / rowHeight), count);
  const end = Math.min(Math.ceil((scrolled + size.height) / rowHeight), count);
  return { scroller, size, scrolled, first, end, onScroll, show, centre };
}
