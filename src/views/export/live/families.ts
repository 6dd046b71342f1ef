// The series that are served and sent, each named here and nowhere else. An unknown figure has no series.
import type { Counted, CountName, Counts, Labels } from "../../../figures/live/counts.js";
import { Times } from "../../../figures/live/times.js";
import { gpuChannels, hostChannels } from "../../../figures/reading.js";
import { wasLeft } from "../../../figures/route-totals.js";

export type Point = [labels: Labels, value: number | null];

/** A name that ends in `_total` is a counter's. */
export type Family = { name: string; help: string } & (
  | { points: Point[] }
  | { times: Times[]; bounds: readonly number[] }
);

/** They include OpenTelemetry's bounds for HTTP, and reach from a small model's run to a long stream. */
const BOUNDS = [
  0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 60, 120, 300,
];

const only =
  (...names: string[]) =>
  (labels: Labels): Labels =>
    Object.fromEntries(names.map((name) => [name, labels[name] as string]));

const histogram = (name: string, help: string, times: Times[]): Family => ({ name, help, times, bounds: BOUNDS });

const figure = (name: string, help: string, all: Times[], read: (times: Times) => number | null): Family => ({
  name,
  help,
  points: all.map((times) => [times.labels, read(times)]),
});

export const pointsOf = (all: Counted[], labelsOf = (labels: Labels) => labels): Point[] =>
  all.map(({ labels, cells }) => [labelsOf(labels), cells[0] as number]);

/** How many of each series of `all` are `wanted`. It begins at 0, so that the first one shows as a rise. */
function countsOf(
  counted: Counted[],
  all: Times[],
  labelsOf: (labels: Labels) => Labels,
  wanted: (labels: Labels) => boolean,
) {
  const some = Times.by(counted, (labels) => (wanted(labels) ? labelsOf(labels) : null));
  const counts = new Map(some.map(({ labels, count }) => [JSON.stringify(labels), count]));
  return all.map(({ labels }): Point => [labels, counts.get(JSON.stringify(labels)) ?? 0]);
}

const quantile = (name: string, all: Times[], percent: number): Family =>
  figure(`${name}_p${percent}_seconds`, `Percentile ${percent} of the durations since the start.`, all, (times) =>
    times.quantile(percent / 100),
  );

/** Those of all routes together have names of their own, so that a sum over routes counts each request once. */
export function requestFamilies(counts: Counts): Family[] {
  const counted = counts.of("request");
  const [all, routes] = [Times.by(counted, only()), Times.by(counted, only("route"))];
  const totalsOf = (prefix: string, times: Times[], labelsOf: (labels: Labels) => Labels): Family[] => [
    figure(`${prefix}requests_total`, "Requests that have ended.", times, ({ count }) => count),
    {
      name: `${prefix}requests_failed_total`,
      help: "Requests whose status means an error of the server, or that the server cut off.",
      points: countsOf(counted, times, labelsOf, ({ outcome }) => outcome === "failed"),
    },
    {
      name: `${prefix}requests_cancelled_total`,
      help: "Requests that their clients left before the whole answer was sent.",
      points: countsOf(counted, times, labelsOf, ({ outcome }) => wasLeft(outcome)),
    },
    figure(`${prefix}requests_per_second`, "From the first request to the last.", times, ({ perSecond }) => perSecond),
    figure(`${prefix}request_seconds_total`, "Time in requests that have ended.", times, ({ seconds }) => seconds),
    ...[50, 95, 99].map((percent) => quantile(`${prefix}request`, times, percent)),
  ];
  return [
    histogram(
      "request_duration_seconds",
      "From when Node has read a request's headers until its answer is sent.",
      routes,
    ),
    ...totalsOf("", all, only()),
    ...totalsOf("route_", routes, only("route")),
  ];
}

export function generationFamilies(counts: Counts): Family[] {
  const byModel = (name: CountName) => Times.by(counts.of(name), only("model"));
  const generations = byModel("generation");
  const ended = (ending: string) =>
    countsOf(counts.of("generation"), generations, only("model"), (each) => each.ending === ending);
  return [
    histogram("generation_duration_seconds", "From when a generation was asked for until its end.", generations),
    histogram(
      "generation_first_token_seconds",
      "Time to the first token, of generations that ended well.",
      byModel("firstToken"),
    ),
    histogram(
      "generation_token_seconds",
      "The mean time for each later token, of generations that ended well.",
      byModel("perToken"),
    ),
    { name: "generations_failed_total", help: "Generations that threw an error.", points: ended("failed") },
    { name: "generations_cancelled_total", help: "Generations that were aborted.", points: ended("cancelled") },
    tokenFamily(counts, "prompt", "Prompt tokens that were evaluated."),
    tokenFamily(counts, "output", "Tokens that were generated."),
  ];
}

function tokenFamily(counts: Counts, of: string, help: string): Family {
  const sums = new Map<string, number>();
  for (const { labels, cells } of counts.of("tokens"))
    if (labels.of === of)
      sums.set(labels.model as string, (sums.get(labels.model as string) ?? 0) + (cells[0] as number));
  return { name: `${of}_tokens_total`, help, points: [...sums].map(([model, count]) => [{ model }, count]) };
}

export const levelsIn = (counts: Counts, channel: string) =>
  [...counts.of("share"), ...counts.of("level")].filter(({ labels }) => labels.channel === channel);

export function levelFamilies(counts: Counts, isWanted = (_channel: string) => true): Family[] {
  return [...hostChannels, ...gpuChannels].flatMap(({ name: channel, prometheus }) => {
    if (!prometheus || !isWanted(channel)) return [];
    const points = pointsOf(levelsIn(counts, channel), ({ channel: _, ...labels }) => labels);
    return { name: prometheus[0], help: prometheus[1], points };
  });
}

export const cardEnergyFamily = (counts: Counts): Family => ({
  name: "gpu_energy_joules_total",
  help: "Energy of the card since the profiler started.",
  points: pointsOf(counts.of("cardEnergy")),
});

/** Where several threads serve, each sees the energy of all. */
function requestEnergyFamilies(counts: Counts): Family[] {
  const [joules = 0, requests = 0, threads] = counts.of("requestEnergy")[0]?.cells ?? [];
  if (threads !== 1) return [];
  return [
    {
      name: "request_energy_joules_total",
      help: "Energy of the cards while any request was open.",
      points: [[{}, joules]],
    },
    {
      name: "energy_per_request_joules",
      help: "That energy, for each request.",
      points: [[{}, requests > 0 ? joules / requests : null]],
    },
  ];
}

/** What OpenTelemetry's conventions have no names for. */
export function ownFamilies(counts: Counts): Family[] {
  const by = (name: CountName, label: string) => Times.by(counts.of(name), only(label));
  const [runs, sections] = [by("modelRun", "model"), by("section", "section")];
  const responses = Times.by(counts.of("request"), only("route", "status", "outcome"));
  const plain = (name: string, help: string, of: CountName): Family => ({
    name,
    help,
    points: pointsOf(counts.of(of)),
  });
  return [
    plain("sampling", "1 while the profiler runs.", "sampling"),
    plain("finding_open", "1 while the report has a finding of this kind, and 0 while its check is clear.", "finding"),
    histogram(
      "request_first_byte_seconds",
      "Time to the first piece of an answer that is a stream.",
      by("firstByte", "route"),
    ),
    histogram(
      "request_unread_seconds",
      "Estimated wait in the kernel until Node read a request.",
      by("unread", "route"),
    ),
    figure("route_responses_total", "Requests by their status and by how they ended.", responses, ({ count }) => count),
    plain("requests_open", "Requests that have not ended yet.", "openRequests"),
    ...requestEnergyFamilies(counts),
    histogram("model_run_duration_seconds", "The native call that runs a model.", runs),
    {
      name: "model_runs_failed_total",
      help: "Runs of a model that threw an error.",
      points: countsOf(counts.of("modelRun"), runs, only("model"), ({ ending }) => ending === "failed"),
    },
    tokenFamily(counts, "repeated", "Prompt tokens that had been evaluated before."),
    figure("section_runs_total", "Sections that have ended.", sections, ({ count }) => count),
    figure("section_seconds_total", "Time in sections that have ended.", sections, ({ seconds }) => seconds),
    ...[50, 95].map((percent) => quantile("section", sections, percent)),
    plain("section_tensor_peak_bytes", "Peak of live tensors.", "tensorPeak"),
    {
      name: "sections_omitted",
      help: "Section paths past maxLabels, which have no series.",
      points: [[{}, counts.of("sectionsOmitted")[0]?.cells[0] ?? 0]],
    },
    plain("metric", "The latest logged value.", "metric"),
  ];
}

/** Without the points that are unknown, and without the families that have none left. */
export const knownOf = (all: Family[]): Family[] =>
  all
    .map((each) => ("points" in each ? { ...each, points: each.points.filter(([, value]) => value !== null) } : each))
    .filter((each) => ("points" in each ? each.points : each.times).length > 0);
