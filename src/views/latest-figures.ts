// The figures of a job's present, as `watch` and the served page show them.
import {
  formatBytes,
  formatCount,
  formatLarge,
  formatMetric,
  formatPercent,
  formatRate,
  formatSeconds,
  formatWatts,
  percent,
} from "../base/units.js";
import { sumOver } from "../reader/budget/card-use.js";
import type { Silences } from "../reader/live-run.js";
import { CONTEXT_SHARE, OUTPUT_TOKENS, workSecondsOf } from "../reader/model/language.js";
import type { ProcessModel } from "../reader/model/process-model.js";
import type { RunModel } from "../reader/model/run-model.js";
import { Steps } from "../reader/model/steps.js";
import { type Requests, trafficOf } from "../reader/model/whole-server.js";

const RECENT_SECONDS = 10;

const orNone = (value: number | null | undefined, format: (value: number) => string) =>
  value == null ? "" : format(value);

/** The latest step that ended, and how many have ended each second of late. A job that stalls falls to 0. */
function paceOf(process: ProcessModel): { step: number | null; perSecond: number | null } {
  const steps = new Steps(process);
  const ranges = steps.source ? steps.rangesOf(steps.source.series.rows) : [];
  const last = ranges.at(-1);
  const first = ranges.findLast(({ end }) => end <= process.end - RECENT_SECONDS) ?? ranges[0];
  if (!first || !last || ranges.length < 2) return { step: last?.last ?? null, perSecond: null };
  // Where steps take longer than the recent time, the last two tell.
  const from = first === last ? (ranges.at(-2) as typeof last) : first;
  const usual = (last.end - from.end) / (last.last - from.last);
  const until = process.end - last.end > 2 * usual + 1 ? process.end : last.end;
  return { step: last.last, perSecond: last.last > from.last ? (last.last - from.last) / (until - from.end) : null };
}

const lossOf = ({ metrics }: ProcessModel) =>
  metrics.find(({ name, phase }) => name === "loss" && phase === "train") ??
  metrics.find(({ name }) => /loss/i.test(name));

/** Of the model that has worked most. The rate is of all its sequences together, over the recent time. */
function tokenFiguresOf({ language, end }: ProcessModel): Record<string, string> {
  const [model] = language.models.toSorted((a, b) => workSecondsOf(b) - workSecondsOf(a));
  const [totals, rows] = [model?.tokens.totals, model?.series.rows ?? []];
  const span = { start: Math.max(end - RECENT_SECONDS, rows[0]?.start ?? end), end };
  const last = rows.findLast((row) => row.max(CONTEXT_SHARE) !== null);
  return {
    generations: orNone(totals?.count, formatCount),
    tokens: orNone(totals?.outputTokens, formatCount),
    "tokens/s":
      span.end > span.start
        ? formatRate(sumOver(rows, (row) => row.sum(OUTPUT_TOKENS), span) / (span.end - span.start))
        : "",
    "first token": orNone(totals?.firstToken.quantiles()?.p50Seconds, formatSeconds),
    context: orNone(last?.max(CONTEXT_SHARE), percent),
  };
}

/** `requests` are those of `servers`. The rate is of the recent time, up to the end of the one that is furthest behind. */
export function requestFiguresOf(
  servers: ProcessModel[],
  requests: Pick<Requests, "count" | "failed" | "p95Seconds"> | null | undefined,
): Record<string, string> {
  const traffic = trafficOf(servers);
  const end = Math.min(...servers.map((each) => each.end));
  const span = { start: Math.max(end - RECENT_SECONDS, traffic.from), end };
  return {
    requests: orNone(requests?.count, formatCount),
    "requests/s": end - span.start >= 1 ? formatRate(traffic.between(span).perSecond) : "",
    failed: orNone(requests?.failed || null, formatCount),
    "p95 so far": orNone(requests?.p95Seconds, formatSeconds),
  };
}

/** By title. What is unknown is empty. */
function latestFiguresOf(process: ProcessModel): Record<string, string> {
  const { step, perSecond } = paceOf(process);
  const { host } = process.samples;
  const { batchSize } = Object.fromEntries([...process.totals.config.found, ...process.totals.config.given]);
  return {
    step: orNone(step, formatCount),
    loss: orNone(lossOf(process)?.last, formatMetric),
    "steps/s": orNone(perSecond, (rate) => (rate < 1 ? rate.toPrecision(2) : formatLarge(rate))),
    "samples/s": typeof batchSize === "number" ? orNone(perSecond, (rate) => `~${formatLarge(rate * batchSize)}`) : "",
    ...requestFiguresOf([process], process.serving.requests[0]),
    ...tokenFiguresOf(process),
    CPU: orNone(host.cpu.last, formatPercent),
    host: orNone(host.hostMemory.last || null, formatBytes),
    tensors: orNone(host.tensors.last, formatBytes),
  };
}

/** Of a process that is silent, or over, only what cannot be stale. */
export function figuresOf(process: ProcessModel, silences: Silences): Record<string, string> {
  const seconds = silences.get(process.label);
  const stale: Record<string, string> =
    seconds === undefined && process.state === "running"
      ? {}
      : { "steps/s": "", "samples/s": "", "requests/s": "", "tokens/s": "", CPU: "" };
  return { ...latestFiguresOf(process), ...stale, "silent for": orNone(seconds, (each) => `${Math.round(each)} s`) };
}

export function cardFiguresOf({ card: { levels, gpu }, views }: RunModel["cards"][number]): Record<string, string> {
  const allocated = views.flatMap((view) => view.card.levels.allocated.last ?? []);
  return {
    util: orNone(levels.utilization.last, formatPercent),
    memory: orNone(
      levels.cardMemory.last,
      (bytes) => formatBytes(bytes) + orNone(gpu.totalBytes, (all) => ` / ${formatBytes(all)}`),
    ),
    allocated: orNone(allocated.length > 0 ? allocated.reduce((sum, bytes) => sum + bytes) : null, formatBytes),
    power: orNone(levels.power.last, formatWatts),
    heat: orNone(levels.temperature.last, (celsius) => `${celsius} °C`),
  };
}
