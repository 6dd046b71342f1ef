// The Prometheus series of requests, with the figures that the report has.
import type { CallFigures, CallTotals } from "../../figures/call-totals.js";
import { firstFigureOf, gpuFigures, MAX_GPUS, valueAt } from "../../figures/reading.js";
import type { Totals } from "../../figures/totals.js";

export type Point = [labels: Record<string, string>, value: number | null];
type Series = [name: string, help: string, points: Point[]];

const ENERGY = gpuFigures.findIndex(({ statistic }) => statistic === "energy");

const SERIES: [key: keyof CallFigures, name: string, help: string][] = [
  ["count", "requests_total", "Requests that have ended."],
  ["failed", "requests_failed_total", "Requests whose status means an error of the server, or that were cut off."],
  ["perSecond", "requests_per_second", "From the first request to the last."],
  ["seconds", "request_seconds_total", "Time in requests that have ended."],
  ["p50Seconds", "request_p50_seconds", "Median latency, over the whole run."],
  ["p95Seconds", "request_p95_seconds", "95th percentile of latency, over the whole run."],
  ["p99Seconds", "request_p99_seconds", "99th percentile of latency, over the whole run."],
];

function joulesOf(busy: Totals): number | null {
  const reading = busy.reading();
  const known = Array.from(
    { length: MAX_GPUS },
    (_, gpu) => valueAt(reading, firstFigureOf(gpu) + ENERGY) ?? [],
  ).flat();
  return known.length > 0 ? known.reduce((sum, joules) => sum + joules) : null;
}

/** Those of all routes together have names of their own, so that a sum over routes counts each request once. */
export function requestSeries(
  all: CallTotals,
  busy: Totals,
  routes: { route: string; totals: CallTotals }[],
): Series[] {
  const total = all.figures();
  if (!total) return [];
  const joules = joulesOf(busy);
  const byRoute = routes.map(({ route, totals }) => [{ route }, totals.figures()] as const);
  return [
    ...SERIES.flatMap(([key, name, help]): Series[] => [
      [name, help, [[{}, total[key]]]],
      [`route_${name}`, help, byRoute.map(([labels, figures]) => [labels, figures?.[key] ?? null])],
    ]),
    ["request_energy_joules_total", "Energy of the cards while any request was open.", [[{}, joules]]],
    [
      "request_energy_joules",
      "That energy, for each request.",
      [[{}, joules === null ? null : joules / (busy.count || 1)]],
    ],
  ];
}
