import type uPlot from "uplot";

/** One row of the timeline: a chart, or the sections. */
export interface Plot {
  side: HTMLElement;
  data: uPlot.AlignedData;
  options: Pick<uPlot.Options, "height" | "series" | "hooks" | "bands"> & { y: uPlot.Scale; yAxis: uPlot.Axis };
}
