// All ranks laid over one another: each chart has a line for each rank.
import { groupBy } from "../../../base/group-by.js";
import type { Line, View } from "./data.js";

export function overlayOf(views: View[]): View[] {
  const ranks = views.filter(({ isRank }) => isRank);
  const [first] = ranks;
  if (!first || ranks.length < 2) return [];
  const all = ranks
    .flatMap((view) => view.charts.map((chart) => ({ view, chart })))
    .filter(({ chart }) => chart.id !== "route-latency");
  const charts = groupBy(all, ({ chart }) => chart.id).flatMap((same) => {
    const lines = same.map(({ view: { label, end }, chart }) => ({
      ...(chart.whole ?? (chart.lines[0] as Line)),
      label,
      view: label,
      end,
    }));
    const kinds = new Set(same.map(({ chart }) => (chart.whole ?? chart.lines[0])?.label));
    const kind =
      /^(gpu-memory|request-latency)$/.test(same[0]?.chart.id ?? "") || same[0]?.chart.of === "metrics"
        ? ` (${[...kinds].join(", ")})`
        : "";
    return same.slice(0, 1).map(({ chart }) => ({ ...chart, title: chart.title + kind, lines, isStacked: false }));
  });
  const lanes = ranks.flatMap(({ label, lanes: own }) => {
    const lane = own.find(({ isStep }) => isStep) ?? own[0];
    return lane
      ? { ...lane, label: `${label}: ${lane.label}`, path: `${label}: ${lane.path}`, depth: 0, view: label }
      : [];
  });
  const end = Math.max(...ranks.map((view) => view.end));
  return [
    {
      ...first,
      label: ranks.some(({ label }) => label.startsWith("worker")) ? "all workers" : "all ranks",
      end,
      charts,
      lanes,
      rows: {},
      details: [],
      moments: [],
      flames: [],
    },
  ];
}
