// What hpcprof-rs puts in the page. `hpcprof-rs/src/html/` writes these shapes.

/** `nanoseconds`, `count`, `bytes`, or the name of any other unit. */
export type Unit = string;
export const ACTIVITIES = ["compute", "communication", "idle", "other"] as const;
export type Activity = (typeof ACTIVITIES)[number];

export interface Frame {
  name: string;
  /** Present where `name` was shortened. */
  fullName?: string;
  kind: "function" | "loop" | "marker" | "pruned";
  module: string;
  /** Its group in the flat view, where that is not its module. */
  library?: string;
  /** An index into the page's files. */
  file: number | null;
  line: number;
}

export interface Metric {
  name: string;
  unit: Unit;
  /** Whether a total is the largest of its parts, rather than their sum. */
  maxima?: boolean;
  description: string;
  caveat: string | null;
  /** Whether a stretch of the run has a known part of it. */
  timed: boolean;
  /** What contexts have that none of their children has: the gaps between those contexts, and that. */
  exclusive: [contextGaps: number[], values: number[]];
}

/** The calling-context tree as columns, in preorder. Context 0 is the whole run. */
export interface Contexts {
  /** How far before a context its parent is. */
  up: number[];
  frame: number[];
  /** An index into `ACTIVITIES`. */
  activity: number[];
  inlined: (0 | 1)[];
  /** How many levels of direct recursion a context stands for, beyond its own. */
  recursions: Record<number, number>;
  /** For a call into a runtime or the C library, the program's line that makes it. */
  calledAt: Record<number, [file: number, line: number]>;
}

export interface Text {
  text: string | null;
  /** Why the text is missing or may not fit the lines. */
  remark: string | null;
}

/** The cost of one source line in one context: for each metric, its own and with its callees. */
export type LineCost = [
  context: number,
  file: number,
  line: number,
  self: number[],
  total: number[],
];

export interface Share {
  label: string;
  /** The label with its percentage. */
  caption: string;
  share: number;
}

export interface Finding {
  sentence: string;
  seconds: number;
  context: number | null;
}

export interface Overview {
  trust: string[];
  warnings: string[];
  /** The lines of the text's header that have no picture. */
  lines: [label: string, facts: string[]][];
  /** What was run and where, under headings. */
  run: [heading: string, text: string][];
  splits: [title: string, parts: Share[]][];
  ranks: string[];
  /** For each kind of time, the seconds of each rank. */
  byRank: [label: string, seconds: number[]][];
  efficiency: [name: string, value: number, meaning: string][];
  findings: Finding[];
}

export interface CallSite {
  function: string;
  /** The caller, and the place of the call. */
  origin: string;
  /** These are `null` for a call that only samples saw. */
  calls: number | null;
  bytes: number | null;
  typicalBytes: number | null;
  seconds: number;
  /** The part of those in which another rank had not come yet. */
  waitingSeconds: number | null;
  ranks: string;
  /** Class 0 is no bytes; class `n` is from `2^(n-1)` to `2^n - 1` bytes. */
  sizes: [sizeClass: number, calls: number][];
  /** The costliest of its contexts, and all of them in order. */
  context: number;
  contexts: number[];
}

/** A row of the text `diff`. */
export interface Change {
  /** `cause`, `faster`, `symptom`, `unclear` and so on. */
  label: string;
  /** Whether it is beyond the noise. */
  established: boolean;
  name: string;
  seconds: number;
  /** The change, and its interval, as the text spells them. */
  figure: string;
  interval: string;
  evidence: string[];
  context: number;
}

/** In a comparison, the page's metrics are the new side's time and then the base's. */
export interface Comparison {
  facts: [heading: string, facts: string[]][];
  warnings: string[];
  /** What is said above the changes, and below them. */
  verdict: string | null;
  notes: string[];
  changes: Change[];
}

/** Rows of text, under a tab of their own. */
export interface Table {
  title: string;
  /** The first is over the rows' names. */
  headings: string[];
  rows: [name: string, cells: [text: string, order: number][]][];
  note: string;
}

/** A working thread or, without a label, all other threads of a rank. */
export type Lane = [rank: number, label: string | null];

export interface Page {
  title: string;
  facts: string[];
  /** What was left out to keep the page fast. */
  pruning: string[];
  frames: Frame[];
  files: string[];
  contexts: Contexts;
  /** At first only those of the first screen. */
  metrics: Metric[];
  /** Outside a parallel job there is one. */
  ranks: string[];
  lanes: Lane[];
  overview: Overview | null;
  communication: CallSite[];
  tables: Table[];
  comparison: Comparison | null;
  hasMatrix: boolean;
  /** The timeline's start and length, and the length of its slices, in microseconds. */
  times: { start: number; length: number; slice: number } | null;
}

// The shapes below are parts of their own, unpacked when first shown.

export interface Source {
  lines: LineCost[];
  /** For each of the page's files. */
  texts: Text[];
}

/** One metric by lane. */
export interface Spread {
  /** A context with a smaller total has its values in an ancestor's row. */
  floor: number;
  rows: [context: number, laneGaps: number[], values: number[]][];
}

export interface Track {
  label: string;
  /** Whether it is a thread. Any other track shows its innermost frames, such as kernels. */
  thread: boolean;
  /** A row of stretches. Context 0 stands for no sample. */
  lengths: number[];
  contexts: number[];
}

export interface Trace {
  microseconds: number;
  /** Above 0 if the samples were thinned to one in so many microseconds. */
  thinnedTo: number;
  mainThreadsOnly: boolean;
  /** The bytes of the largest process, in equal slices of the time. */
  memory: number[];
  tracks: Track[];
}

/** How costs are spread over the slices of the timeline. */
export interface Slices {
  /** The contexts that have a row. Any other goes by its nearest ancestor's. */
  contexts: number[];
  /** For each timed metric and each row: the first slice that has any, and weights from there on. */
  metrics: ([first: number, weights: number[]][] | null)[];
}

export interface Matrix {
  ranks: number;
  measures: Measure[];
  totals: [heading: string, text: string][];
}

export interface Measure {
  name: string;
  unit: Unit;
  /** What the rows' and the columns' ranks are. */
  axes: [rows: string, columns: string];
  /** A power of two. */
  ranksPerCell: number;
  /** A row's first rank, how far a column's is beyond that, and a value above 0. */
  cells: [row: number, distance: number, value: number][];
}
