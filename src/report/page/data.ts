// What the page's script is given to draw. Times are seconds on the run's clock.

export type Unit = "percent" | "bytes" | "watts" | "seconds" | "number";
type Points = (number | null)[];

export interface Line {
  label: string;
  x: number[];
  y: Points;
  /** Where points were merged: their extremes. */
  band?: [low: Points, high: Points];
  estimated?: boolean;
}

export interface Chart {
  title: string;
  unit: Unit;
  lines: Line[];
  /** The lines share their `x`, and each lies on those before it. */
  isStacked?: boolean;
  /** Values that are not finite. */
  marks?: { x: number; label: string }[];
}

export interface Lane {
  label: string;
  depth: number;
  /** A span stands for `count` sections, which together were open for `busy` seconds. */
  spans: [start: number, end: number, count: number, busy: number, name?: number][];
  /** Of a GPU stream's operations, by the `name` of a span. */
  names?: string[];
  unfinished: number[];
}

export interface FlameNode {
  label: string;
  /** `section`, or the kind of a frame. */
  kind: string;
  seconds: number;
  children: FlameNode[];
}

export interface FlameGraph {
  title: string;
  root: FlameNode;
}

export interface View {
  label: string;
  end: number;
  /** Charts that cannot be drawn, and why. */
  gaps: { title: string; reason: string }[];
  charts: Chart[];
  lanes: Lane[];
  flames: FlameGraph[];
}

export interface PageData {
  seconds: number;
  views: View[];
}
