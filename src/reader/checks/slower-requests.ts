// The finding that a route got slower, and whether more traffic or slower code did that.
import { groupBy } from "../../base/group-by.js";
import { formatRate, formatSeconds, formatUtc, percent, plural, sentences } from "../../base/units.js";
import { type Span, sumOver } from "../budget/card-use.js";
import { partsOf } from "../budget/parts.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { SECONDS, type SectionStats } from "../model/section-stats.js";
import type { Row } from "../model/series.js";
import { isRoute, requestCountOf } from "../model/serving.js";
import { type Traffic, TrafficRow } from "../model/traffic.js";
import { frontOf, trafficByRouteOf } from "../model/whole-server.js";
import { timedIn } from "./blame.js";
import type { Check, Finding } from "./finding.js";
import { MIN_REQUESTS, type SlowStretch, slowStretchOf } from "./slow-stretch.js";

const RISE = 1.5;
const SATURATED = 0.8;
const MIN_INSIDE = 1 / 3;
// A route with a smaller share of the requests' time is not what keeps the server busy.
const MIN_LOAD_SHARE = 0.1;

/** What the threads that serve did, in seconds for each second. */
interface Work {
  threads: number;
  busy: number;
  parts: Map<string, number>;
}

/**
 * Stacks are kept in a few long stretches. Given the `usual` work, those count that lie only partly within `span`, and the
 * usual work of their other part is taken out. Threads with stacks stand for the others. Null where they served few.
 */
function workOver(ranks: ProcessModel[], span: Span, usual?: Work): Work | null {
  const insideOf = ({ start, end }: Span) => Math.min(end, span.end) - Math.max(start, span.start);
  const isWanted = (each: Span) => insideOf(each) >= (usual ? MIN_INSIDE : 1) * (each.end - each.start);
  const seen = new Map<string, number>();
  let [threads, served, sampled, inside] = [0, 0, 0, 0];
  for (const { serving, stacks } of ranks) {
    for (const { thread, stored } of serving.calls) {
      const { count } = stored.requests.traffic.between(span);
      const times = stacks.find((each) => each.thread === thread)?.times;
      const within = times?.stretches.filter(isWanted) ?? [];
      const seconds = within.reduce((sum, { start, end }) => sum + end - start, 0);
      served += count;
      if (count > 0) threads++;
      if (!times || seconds === 0 || count === 0) continue;
      sampled += count;
      inside += (count * within.reduce((sum, each) => sum + insideOf(each), 0)) / seconds;
      for (const { kind, name, seconds: own } of partsOf(
        times,
        timedIn(within, () => true),
        true,
      ))
        if (kind !== "idle") seen.set(name, (seen.get(name) ?? 0) + own / seconds);
    }
  }
  if (!(sampled > served / 2)) return null;
  const share = inside / sampled;
  const parts = new Map(
    [...seen].map(([name, mixed]) => {
      const outside = (1 - share) * (usual?.parts.get(name) ?? 0);
      return [name, Math.max(0, (mixed * served) / sampled - outside) / share];
    }),
  );
  return { threads, parts, busy: [...parts.values()].reduce((sum, each) => sum + each, 0) };
}

/** Of the routes that took much of the time, the one whose rate rose most. */
function greatestRise(routes: Map<string, Traffic>, { before, during }: SlowStretch) {
  const all = [...routes].map(([route, traffic]) => ({
    route,
    from: traffic.between(before),
    to: traffic.between(during),
  }));
  const seconds = all.reduce((sum, { to }) => sum + to.seconds, 0);
  const [most] = all
    .filter(({ to }) => to.seconds >= Math.min(MIN_LOAD_SHARE, 1 / all.length) * seconds)
    .map(({ route, from, to }) => ({ route, from: from.perSecond, to: to.perSecond }))
    .sort((a, b) => b.to / b.from - a.to / a.from);
  return most as NonNullable<typeof most>;
}

/** The job's own sections lie beside the routes, so it is not known whose calls they are, and each is told by the call. */
function ownSectionThatGrew(ranks: ProcessModel[], { before, during }: SlowStretch): string {
  const own = ranks.flatMap(({ sections, serving }) =>
    [...sections.values()].filter(({ names }) => !isRoute(serving, names[0])),
  );
  const [grown] = groupBy(own, ({ path }) => path)
    .map((same) => {
      const sumIn = (span: Span, read: (row: Row) => number | null) =>
        same.reduce((sum, { series }) => sum + sumOver(series.rows, read, span), 0);
      const meanIn = (span: Span) => sumIn(span, (row) => row.sum(SECONDS)) / sumIn(span, ({ count }) => count);
      const [from, to] = [meanIn(before), meanIn(during)];
      const { path, names } = same[0] as SectionStats;
      return { path, names, from, to, added: (to - from) * sumIn(during, ({ count }) => count) };
    })
    .filter(
      ({ from, to, added }) =>
        to >= RISE * from && added > (during.count * (during.meanSeconds - before.meanSeconds)) / 2,
    )
    .sort((a, b) => b.names.length - a.names.length || b.added - a.added);
  return grown
    ? `Meanwhile your section "${grown.path}" went from ${formatSeconds(grown.from)} to ${formatSeconds(grown.to)} a call.`
    : "";
}

/** A sentence on the innermost section of the route that has most of its growth; or nothing. */
function sectionThatGrew(ranks: ProcessModel[], route: string, { before, during }: SlowStretch): string {
  const inner = ranks.flatMap(({ sections }) =>
    [...sections.values()].filter(({ names }) => names[0] === route && names[1]),
  );
  const eachIn = (path: string, span: TrafficRow) =>
    inner
      .filter((section) => section.path === path)
      .reduce((sum, { series }) => sum + sumOver(series.rows, (row) => row.sum(SECONDS), span), 0) / span.count;
  const [grown] = inner
    .map(({ path, names }) => ({ names, from: eachIn(path, before), to: eachIn(path, during) }))
    .filter(({ from, to }) => to - from > (during.meanSeconds - before.meanSeconds) / 2)
    .sort((a, b) => b.names.length - a.names.length);
  return grown
    ? `"${grown.names.slice(1).join("/")}" went from ${formatSeconds(grown.from)} to ${formatSeconds(grown.to)} a request.`
    : "";
}

type Cause = { why: string } & Pick<Finding, "evidence" | "advice">;

function causeOf(ranks: ProcessModel[], routes: Map<string, Traffic>, route: string, stretch: SlowStretch): Cause {
  const { before, during } = stretch;
  const early = workOver(ranks, before);
  const [late, rise] = [early && workOver(ranks, during, early), greatestRise(routes, stretch)];
  const factor = rise.to / rise.from;
  const rates = `Requests${rise.route === route ? "" : ` to ${rise.route}`} went from ${formatRate(rise.from)} to ${formatRate(rise.to)} a second.`;
  const section = sectionThatGrew(ranks, route, stretch) || ownSectionThatGrew(ranks, stretch);

  if (early && late && late.busy > RISE * factor * early.busy) {
    const [name, growth] = [...late.parts]
      .map(([name, share]) => [name, share - factor * (early.parts.get(name) ?? 0)] as const)
      .reduce((most, each) => (each[1] > most[1] ? each : most));
    // Work that is too little to hold requests up may grow too, as while a server polls for what it waits for.
    if (growth >= Math.min(late.threads, (during.meanSeconds - before.meanSeconds) * during.perSecond) / 4)
      return {
        why: ", because its code did",
        evidence: `${rates} The work for each request grew, most of all ${name}, by about ${formatSeconds(growth / during.perSecond)}.`,
        advice:
          "Look there for what changed at that time: larger inputs, a cache that stopped working, or a list that grows.",
      };
  }
  const busyShare = late && Math.min(1, late.busy / late.threads);
  const busy = busyShare !== null && `The threads that serve were busy for ${percent(busyShare)} of that time.`;
  if (factor >= RISE || (early && (busyShare ?? 0) >= SATURATED && factor > 1 / RISE))
    return {
      why: " under more traffic",
      evidence: sentences(
        rates,
        `On average ${formatRate(during.meanSeconds * during.perSecond)} were open at once, against ${formatRate(before.meanSeconds * before.perSecond)} before.`,
        busy,
        section,
      ),
      advice:
        (busyShare ?? 1) >= SATURATED
          ? "Requests queue for the server. Add workers, batch the model's runs, or turn requests away past a limit."
          : "Requests queue for something that they wait for, such as a pool of connections, a model or another service. Give that more room.",
    };
  if (!early || !late)
    return {
      why: "",
      evidence: sentences(
        rates,
        "So more traffic does not explain it.",
        section || "No stacks were kept of just that time.",
      ),
      advice:
        "Look for what changed at that time: the inputs, a service that the route calls, or other work on the machine.",
    };
  return {
    why: ", because it waits longer",
    evidence: sentences(rates, busy, "The time that was added was spent waiting.", section),
    advice: section
      ? "Look at what that section awaits, such as a database or another service: it got slower, or more callers share it."
      : "Look at what the route awaits, such as a database or another service: it got slower, or more callers share it. Wrap each such call in a section to see which.",
  };
}

function findSlower(model: RunModel): Finding[] {
  const routes = trafficByRouteOf(model.ranks);
  const slower = [...routes]
    .flatMap(([route, traffic]) => {
      const stretch = slowStretchOf(traffic);
      return stretch ? { route, traffic, stretch } : [];
    })
    .sort((a, b) => b.stretch.lostSeconds - a.stretch.lostSeconds);
  const [worst, ...others] = slower;
  if (!worst) return [];
  const { route, traffic, stretch } = worst;
  const { before, during, lostSeconds } = stretch;
  const { why, evidence, advice } = causeOf(model.ranks, routes, route, stretch);
  const all = TrafficRow.of([...routes.values()].flatMap(({ rows }) => rows));
  const [start, end] = [during.start, Math.min(during.end, traffic.to)];
  const unread = during.unreadSeconds / during.timed;
  return [
    {
      kind: "slowerRequests",
      cost: Math.min(0.9, lostSeconds / (all.meanSeconds * all.timed)),
      title: `${route} got ${Number((during.meanSeconds / before.meanSeconds).toPrecision(2))} times slower${why}`,
      evidence: sentences(
        `From about ${formatUtc(new Date(1000 * (model.run.startUnixSeconds + start)))}, ${end < traffic.to ? `for ${formatSeconds(end - start)}` : "until its last request"}, its mean was ${formatSeconds(during.meanSeconds)} against ${formatSeconds(before.meanSeconds)} before${unread > during.meanSeconds / 4 ? `, with ${formatSeconds(unread)} of waiting to be read` : ""}.`,
        evidence,
        others.length > 0 && `${plural(others.length, "other route")} got slower too, most of all ${others[0]?.route}.`,
      ),
      advice,
      subject: {
        process: frontOf(model.processes) ?? null,
        section: route,
        during: { start, end },
        ...(routes.size > 1 && { shownIn: "route-latency" }),
      },
    },
  ];
}

const countOf = (ranks: ProcessModel[]) => ranks.reduce((sum, { serving }) => sum + requestCountOf(serving), 0);

export const slowerRequests: Check = {
  whenClear: "No route got slower as the run went on.",
  applies: ({ ranks }) => countOf(ranks) >= 2 * MIN_REQUESTS,
  find: findSlower,
  doubts: ({ ranks }) =>
    countOf(ranks) >= 2 * MIN_REQUESTS &&
    ranks.every(({ serving }) => serving.calls.every(({ stored }) => stored.routes.size === 0))
      ? [
          "The release that recorded this run did not keep requests over time, so a route that got slower would not show.",
        ]
      : [],
};
