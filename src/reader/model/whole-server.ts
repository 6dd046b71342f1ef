// The requests and the models of several processes and threads, taken as one server.
import { groupBy } from "../../base/group-by.js";
import { type CallFigures, CallTotals } from "../../figures/call-totals.js";
import { doubt, type Figure, measured } from "../../figures/figure.js";
import { OTHER_OUTCOMES, type RouteTotals } from "../../figures/route-totals.js";
import type { RecordedServing } from "../../format/records.js";
import type { ProcessModel } from "./process-model.js";
import { requestsOf, type Serving } from "./serving.js";
import { keyOfModel } from "./stored-calls.js";
import { Traffic } from "./traffic.js";

export type Requests = NonNullable<RecordedServing["requests"]>;
type Route = Omit<Requests["routes"][number], "route">;
type Model = Serving["models"][number];

// The single calls of a running job are written a moment after its totals.
const MIN_KNOWN_SHARE = 0.9;

const sumOf = <T>(all: T[], pick: (each: T) => number | undefined) =>
  all.reduce((sum, each) => sum + (pick(each) ?? 0), 0);

/** Quantiles cannot be added up, so they come from the single calls. Null where a run lacks those, or has no such call. */
function mergeCalls(all: (CallFigures | null | undefined)[], stored: (CallTotals | undefined)[]): CallFigures | null {
  const parts = all.flatMap((each) => each ?? []);
  if (parts.length <= 1) return parts[0] ?? null;
  const totals = new CallTotals();
  for (const each of stored) if (each) totals.merge(each);
  const [count, figures] = [sumOf(parts, (each) => each.count), totals.figures()];
  if (!figures || figures.count < MIN_KNOWN_SHARE * count) return null;
  return {
    ...figures,
    count,
    failed: sumOf(parts, ({ failed }) => failed),
    seconds: sumOf(parts, (each) => each.seconds),
  };
}

function mergeRoutes(parts: Route[], stored: (RouteTotals | undefined)[]): Route | null {
  const merge = (key: "calls" | "waits" | "firstByte") =>
    mergeCalls(
      parts.map((each) => (key === "calls" ? each : each[key])),
      stored.map((each) => each?.[key]),
    );
  const calls = merge("calls");
  if (!calls || parts.length === 1) return calls;
  const outcomes = OTHER_OUTCOMES.map((outcome) => [outcome, sumOf(parts, (each) => each[outcome])]);
  return { ...calls, ...Object.fromEntries(outcomes), waits: merge("waits"), firstByte: merge("firstByte") };
}

function joulesEachOf(parts: Requests[]): Figure {
  const unknown = parts.find(({ joulesEach }) => joulesEach.value === null);
  if (unknown || parts.length === 1) return ((unknown ?? parts[0]) as Requests).joulesEach;
  const joules = sumOf(parts, ({ count, joulesEach }) => count * (joulesEach.value as number));
  const [reason = null] = parts.flatMap(({ joulesEach }) => joulesEach.reason ?? []);
  return doubt(measured(joules / sumOf(parts, ({ count }) => count)), reason);
}

const storedOf = (processes: ProcessModel[]) =>
  processes.flatMap(({ serving }) => serving.calls.map(({ stored }) => stored));

/** Null where there were none, and for a run of the first release in which several threads or processes served. */
export function wholeRequestsOf(ranks: ProcessModel[]): Requests | null {
  const parts = ranks.flatMap((rank) => requestsOf(rank, ranks)).map(({ thread: _, ...requests }) => requests);
  const stored = storedOf(ranks);
  const all = mergeRoutes(
    parts,
    stored.map(({ requests }) => requests),
  );
  if (!all) return null;
  const routes = groupBy(
    parts.flatMap((each) => each.routes),
    ({ route }) => route,
  ).flatMap((same) => {
    const { route } = same[0] as Requests["routes"][number];
    const merged = mergeRoutes(
      same,
      stored.map(({ routes }) => routes.get(route)),
    );
    return merged ? { route, ...merged } : same;
  });
  return { ...all, joulesEach: joulesEachOf(parts), routes };
}

/** As `wholeRequestsOf`, and where that fails, those of each thread. */
export function servedBy(ranks: ProcessModel[]): Requests[] {
  const whole = wholeRequestsOf(ranks);
  return whole ? [whole] : ranks.flatMap((rank) => requestsOf(rank, ranks));
}

/** A model is merged over the processes that run it in the same thread. */
export function wholeModelsOf(ranks: ProcessModel[]): Model[] {
  const all = ranks.flatMap(({ serving }) => serving.models);
  return groupBy(all, (model) => `${model.thread} ${keyOfModel(model)}`).flatMap((same): Model[] => {
    const first = same[0] as Model;
    if (same.length === 1) return same;
    const stored = ranks
      .flatMap(({ serving }) => serving.calls.filter(({ thread }) => thread === first.thread))
      .map((each) => each.stored.models.get(keyOfModel(first)));
    const merge = (key: "loads" | "runs" | "waits", pick: (calls: NonNullable<(typeof stored)[0]>) => CallTotals) =>
      mergeCalls(
        same.map((model) => model[key]),
        stored.map((each) => each && pick(each)),
      );
    const runs = merge("runs", ({ run }) => run.calls);
    if (!runs && same.some((model) => model.runs)) return same;
    const inputs = groupBy(
      same.flatMap((model) => model.inputs),
      ({ shapes }) => shapes,
    ).map((alike) => ({ shapes: alike[0]?.shapes as string, runs: sumOf(alike, (each) => each.runs) }));
    const { name, framework, providers, thread } = first;
    return [
      {
        ...{ name, framework, providers, thread, runs },
        loads: merge("loads", ({ load }) => load.calls),
        waits: merge("waits", ({ run }) => run.waits),
        longestBlockSeconds: Math.max(...same.map((model) => model.longestBlockSeconds)),
        inputs: inputs.sort((a, b) => b.runs - a.runs),
      },
    ];
  });
}

export const trafficOf = (processes: ProcessModel[]) =>
  Traffic.merged(storedOf(processes).map(({ requests }) => requests.traffic));

/** By route, without those of which no request has ended. */
export function trafficByRouteOf(processes: ProcessModel[]): Map<string, Traffic> {
  const all = storedOf(processes).flatMap(({ routes }) => [...routes].filter(([, { calls }]) => calls.count > 0));
  return new Map(
    groupBy(all, ([route]) => route).map((same) => [
      same[0]?.[0] as string,
      Traffic.merged(same.map(([, { traffic }]) => traffic)),
    ]),
  );
}

/** The process whose charts show the whole server: the only one that serves, or else the launcher above them. */
export function frontOf(processes: ProcessModel[]): ProcessModel | undefined {
  const serving = processes.filter((process) => process.serving.requests.length > 0);
  return (serving.length > 1 && processes.find(({ isLauncher }) => isLauncher)) || serving[0];
}
