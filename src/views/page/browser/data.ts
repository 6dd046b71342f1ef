// What the page's script is given to draw. Times are seconds on the run's clock.

export type Unit = "percent" | "bytes" | "watts" | "seconds" | "hertz" | "celsius" | "number";

/** Rows in order of time, by column. A row of several entries is a merged one. */
export interface Rows {
  start: number[];
  seconds: number[];
  /** Left out where no row is merged. */
  count?: number[];
  /** Beside a mean `x`, merged rows have the extremes `x low` and `x high`. A column with no values is left out. */
  columns: Record<string, (number | null)[]>;
}

/** The `first` and `last` of the steps that end in each row. */
export const STEPS = "steps";
/** What a metric's column `nonFinite` counts by. */
export const NON_FINITE_LABELS = ["NaN", "Infinity", "-Infinity"];

export interface Line {
  label: string;
  /** The key of its rows, and its column there. */
  rows: string;
  column: string;
  /** The label of the view that has the rows, where that is another. */
  view?: string;
  /** When its process ended, where that is not its view's. */
  end?: number;
  estimated?: boolean;
}

export interface Chart {
  id: string;
  title: string;
  unit: Unit;
  /** A sample holds for its time and no longer; sections and logged values are joined by a line. */
  of: "samples" | "sections" | "metrics";
  lines: Line[];
  /** The lines share their rows, and each lies on those before it. */
  isStacked?: boolean;
  /** What stands for the process where ranks are laid over one another. Default: the first line. */
  whole?: Line;
}

/** Its rows have the mean `seconds` of their sections, and the peaks in `LANE_PEAKS`. */
export interface Lane {
  label: string;
  path: string;
  depth: number;
  rows: string;
  view?: string;
  isStep?: boolean;
  /** Of a GPU stream's operations, by the column `name`. */
  names?: string[];
  /** Of a stream: the sections that launched its operations, which its column `launcher` points into. */
  launchers?: string[];
  /** Of a stream: the time in which all its operations were kept, where that is not the whole run. */
  kept?: [from: number, to: number] | null;
  /** When each began, and when its worker was last seen. Null is the end of the run. */
  unfinished: [from: number, to: number | null][];
}

export const keyOfLane = ({ view, rows }: Lane) => (view ? `${view}: ${rows}` : rows);

export const LANE_PEAKS = ["allocated", "card", "tensors", "host"];

/** Finer rows of a part of the run, by the keys of those that they stand in for. */
export interface Detail {
  from: number;
  to: number;
  rows: Record<string, Rows>;
}

export interface Moment {
  /** Empty for a finding's, which the finding itself links to. */
  label: string;
  /** What to show, and where to point. */
  from: number;
  to: number;
  at: number;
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
  isRank: boolean;
  isRunning: boolean;
  end: number;
  /** Its times are steps, from 0 to `end`. */
  isOfSteps?: boolean;
  /** Charts that cannot be drawn, and why. */
  gaps: { title: string; reason: string }[];
  /** Sentences on what is not charted. */
  leftOut: string[];
  charts: Chart[];
  lanes: Lane[];
  rows: Record<string, Rows>;
  details: Detail[];
  moments: Moment[];
  flames: FlameGraph[];
}

export interface PageData {
  seconds: number;
  views: View[];
  /** Of a page that is served. */
  live?: {
    /** It tells one state of the run from another. */
    version: string;
    /** Whether there may be more to come. */
    goesOn: boolean;
    folder: string;
    /** What serves this run again. */
    command: string;
  };
}

/** What the server answers to `update`. `parts` has markup by the id of its element. */
export interface Update {
  data: PageData;
  /** The parts of the tab's title, of which the first is the job's state. */
  title: string[];
  parts: Record<string, string>;
}

export const titleOf = (parts: string[]) => [...parts, "tensorglass"].join(" · ");

/** What the part of the URL after `#` holds. */
export interface Place {
  view?: string;
  from?: number;
  to?: number;
  at?: number;
  /** The key of the lane that the cursor at `at` reads. */
  lane?: string;
  /** The id of the chart, the table or the flame graph to go to. */
  show?: string;
  /** The label of the frames, or a cell of the rows, that are marked there. */
  mark?: string;
  /** The title of the flame graph, and the labels that lead to its widened frame, one on each line. */
  flame?: string;
  frame?: string;
  /** A line for each sorted table, which has its id, its order and its heading, with spaces between them. */
  sort?: string;
  /** The labels of the lines that are not drawn, one on each line. */
  hide?: string;
  axis?: "step";
  scale?: "log";
}

export function hashOf(place: Place): string {
  const entries = Object.entries(place).filter(([, value]) => value !== undefined);
  const text = (value: string | number) => String(typeof value === "number" ? Number(value.toFixed(9)) : value);
  return `#${new URLSearchParams(entries.map(([key, value]): [string, string] => [key, text(value)]))}`;
}

/** Leaves out what makes no sense. */
export function placeOf(hash: string): Place {
  const { view, show, hide, axis, scale, lane, mark, flame, frame, sort, ...times } = Object.fromEntries(
    new URLSearchParams(hash.slice(1)),
  );
  const [from = Number.NaN, to = Number.NaN, at] = [times.from, times.to, times.at].map((text) =>
    Number(text || Number.NaN),
  );
  return {
    view,
    ...(from >= 0 && to > from && to < 1e12 && { from, to }),
    ...(Number.isFinite(at) && { at }),
    lane,
    flame,
    frame: frame || undefined,
    sort: sort || undefined,
    mark,
    show,
    hide: hide || undefined,
    ...(axis === "step" && { axis }),
    ...(scale === "log" && { scale }),
  };
}
