import type uPlot from "uplot";
import type { View } from "./data.js";
import type { Entry } from "./rows.js";

export type Range = [from: number, to: number];

/** What the plots of one timeline share. */
export interface Scene {
  view: View;
  isByStep: boolean;
  isLog: boolean;
  /** The labels of the lines that the reader has switched off. */
  hidden: string[];
  toggle(label: string): void;
  range(): Range;
  entriesOf(source: { rows: string; view?: string }): Entry[];
}

/** One row of the timeline: a chart, or the sections. uPlot draws its axes, and it draws the rest itself. */
export interface Plot {
  id: string;
  title: string;
  side: HTMLElement;
  height: number;
  yRange(): Range;
  yAxis: uPlot.Axis;
  /** For a plot whose horizontal axis counts steps in place of time. */
  steps?: { range(): Range; at(seconds: number): number; toSeconds(step: number): number };
  draw(plot: uPlot): void;
  /** Shows the values at `x`, or none for null. `reach` is how much of `x` lies within a few pixels. */
  point(x: number | null, reach: number): void;
}
