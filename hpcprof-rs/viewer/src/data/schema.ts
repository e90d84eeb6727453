// What hpcprof-rs puts in the page. `hpcprof-rs/src/html/` writes these shapes.

/** `nanoseconds`, `count`, `bytes`, or the name of any other unit. */
export type Unit = string;
export type Activity = "compute" | "communication" | "idle" | "other";

export interface Frame {
  name: string;
  /** Present where `name` was shortened. */
  fullName: string | null;
  kind: "function" | "loop" | "marker" | "pruned";
  module: string;
  /** An index into the page's files. */
  file: number | null;
  line: number;
}

export interface Metric {
  name: string;
  unit: Unit;
  /** Whether a total is the largest of its parts, rather than their sum. */
  maxima?: boolean;
  caveat: string | null;
  /** For each context, what none of its children has. */
  exclusive: number[];
}

/** The calling-context tree as columns, in preorder. Context 0 is the whole run. */
export interface Contexts {
  parent: number[];
  frame: number[];
  activity: Activity[];
  inlined: boolean[];
  /** How many levels of direct recursion a context stands for, beyond its own. */
  recursions: number[];
  /** For a call into a runtime, the line that makes it. */
  calledAt: ([file: number, line: number] | null)[];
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
  seconds: number;
  /** The same for each of the overview's `ranks`. */
  byRank: number[];
}

export interface Finding {
  sentence: string;
  seconds: number;
  context: number | null;
}

export interface Overview {
  trust: string[];
  warnings: string[];
  system: string[];
  elapsed: string[] | null;
  /** What was run and where, under headings. */
  run: [heading: string, text: string][];
  split: Share[];
  ranks: string[];
  efficiency: [parallel: number, loadBalance: number, communication: number] | null;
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
  ranks: string;
  /** Class 0 is no bytes; class `n` is from `2^(n-1)` to `2^n - 1` bytes. */
  sizes: [sizeClass: number, calls: number][];
  context: number;
}

export interface Change {
  verdict: "cause" | "symptom";
  name: string;
  seconds: number;
  low: number;
  high: number;
  evidence: string[];
  context: number;
}

/** In a comparison, the page's metrics are the new side's time and then the base's. */
export interface Comparison {
  facts: [heading: string, facts: string[]][];
  notes: string[];
  changes: Change[];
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
  metrics: Metric[];
  /** Outside a parallel job there is one. */
  ranks: string[];
  lanes: Lane[];
  overview: Overview | null;
  communication: CallSite[];
  comparison: Comparison | null;
  traced: boolean;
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

export interface Trace {
  microseconds: number;
  /** Above 0 if the samples were thinned to one in so many microseconds. */
  thinnedTo: number;
  mainThreadsOnly: boolean;
  /** The bytes of the largest process, in equal slices of the time. */
  memory: number[];
  /** Each track is a row of stretches. Context 0 stands for no sample. */
  tracks: { label: string; lengths: number[]; contexts: number[] }[];
}
