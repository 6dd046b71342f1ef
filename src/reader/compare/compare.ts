// Two runs side by side.

import type { Figure } from "../../figures/figure.js";
import type { RunModel } from "../model/run-model.js";
import { UNREAD_TICK_SECONDS } from "../model/traffic.js";
import { buildReport, type Report } from "../report.js";
import { badEndOf, type Fault, faultsOf } from "./faults.js";
import { type MemoryFigure, type Side, sidesOf, type VaryingFigure } from "./sides.js";

const STANDARD_ERRORS = 3;
// No two runs agree more closely than this share, whatever each says of itself.
const MIN_NOISE_SHARE = 0.03;
const SAMPLED_MEMORY_SHARE = 0.1;

/** The least noise as an amount; and where the noise is not known, the least change that may be one. */
const FLOORS: Record<VaryingFigure, { known: number; unknown: number }> = {
  time: { known: 20e-6, unknown: 0.1 },
  energy: { known: 0, unknown: 10 },
  p50: { known: 20e-6, unknown: 0.1 },
  // A tail is made of the scheduler's and the collector's pauses, which differ from one run to the next.
  p95: { known: 0.001, unknown: Infinity },
  p99: { known: 0.004, unknown: Infinity },
  firstByte: { known: 0.001, unknown: 0.1 },
  unread: { known: UNREAD_TICK_SECONDS, unknown: 0.1 },
  inAll: { known: UNREAD_TICK_SECONDS, unknown: 0.1 },
  prefill: { known: 0, unknown: 0 },
  decode: { known: 0, unknown: 0 },
  perSecond: { known: 0, unknown: Infinity },
};

export interface Change {
  section: string;
  /**
   * Time and energy are those of a typical repeat: the median of the means of 16 stretches. Memory is the peak. The quantiles
   * are a route's, and `prefill` and `decode` are tokens a second.
   */
  figure: VaryingFigure | MemoryFigure;
  a: Figure;
  b: Figure;
  /** Null from nothing to something. */
  changePercent: number | null;
  /** Null where there are too few repeats to tell. */
  noisePercent: number | null;
  verdict: "same" | "better" | "worse" | "maybe better" | "maybe worse" | "unclear";
  /** It happened only once, as the start-up does. */
  isOnce: boolean;
}

export interface Comparison {
  changes: Change[];
  faults: Fault[];
  onlyInA: string[];
  onlyInB: string[];
  warnings: string[];
}

export interface ComparedRun {
  model: RunModel;
  report: Report;
  sides: Map<string, Side>;
}

export function comparedRunOf(model: RunModel): ComparedRun {
  const report = buildReport(model);
  return { model, report, sides: sidesOf(model, report) };
}

export const isRate = (figure: Change["figure"]) => /^(prefill|decode|perSecond)$/.test(figure);

type Judged = Omit<Change, "section" | "isOnce">;

/** A difference up to `noise` is none. Where that is only a floor, a large share below it is `unclear`. */
function judge(figure: Change["figure"], a: Figure, b: Figure, noise: number, isSure: boolean): Judged[] {
  if (a.value === null || b.value === null) return [];
  const percentOfA = (amount: number) => (a.value > 0 ? (100 * amount) / a.value : amount === 0 ? 0 : null);
  const [change, direction] = [
    Math.abs(b.value - a.value),
    b.value > a.value === isRate(figure) ? "better" : "worse",
  ] as const;
  const within = isSure || change <= MIN_NOISE_SHARE * a.value ? "same" : "unclear";
  const verdict = change <= noise ? within : isSure ? direction : (`maybe ${direction}` as const);
  return [
    {
      figure,
      a,
      b,
      changePercent: percentOfA(b.value - a.value),
      noisePercent: isSure ? percentOfA(noise) : null,
      verdict,
    },
  ];
}

export function compareSpreads(figure: VaryingFigure, spreads: Side["spreads"], others: Side["spreads"]): Judged[] {
  const [a, b] = [spreads[figure], others[figure]];
  if (!a || !b) return [];
  const [floor, errors] = [FLOORS[figure], a.error !== null && b.error !== null ? Math.hypot(a.error, b.error) : null];
  const within = errors === null ? floor.unknown : STANDARD_ERRORS * errors;
  // Energy is power times time, so it is known no better than the time.
  const shareOfTime = figure === "energy" ? FLOORS.time.known / (spreads.time?.typical.value || Infinity) : 0;
  const noise = Math.max(within, floor.known, Math.max(MIN_NOISE_SHARE, shareOfTime) * (a.typical.value ?? 0));
  return judge(figure, a.typical, b.typical, noise, errors !== null);
}

/** Of the most exact kind that both runs have. An estimate of allocated memory may be the tensors' bytes in its place. */
function compareMemory(a: Side["memory"], b: Side["memory"]): Judged[] {
  if (!a || !b) return [];
  const kind = [a, b].every(({ allocated }) => allocated.quality === "measured")
    ? "allocated"
    : (["tensors", "allocated", "card", "host"] as const).find(
        (each) => a[each].value !== null && b[each].value !== null,
      );
  const noise = kind === "card" || kind === "host" ? SAMPLED_MEMORY_SHARE * (a[kind].value as number) : 0;
  return kind ? judge(kind, a[kind], b[kind], noise, true) : [];
}

export const hasWaits = (spreads: Side["spreads"]) => (spreads.unread?.typical.value ?? 0) > UNREAD_TICK_SECONDS;

/**
 * A request waits either to be read or after that, and a change can move its wait from one to the other, as a worker thread does.
 * So where the wait to be read has changed, a part that goes against what clients see in all says nothing.
 */
function asClientsSeeIt(parts: Judged[], [inAll]: Judged[]): Judged[] {
  const hasMoved = parts.some(({ figure, verdict }) => figure === "unread" && /better|worse/.test(verdict));
  if (!inAll || !hasMoved) return [...parts, ...(inAll ? [inAll] : [])];
  const direction = ({ verdict }: Judged) => /better|worse/.exec(verdict)?.[0];
  const isAgainst = (part: Judged) => direction(part) && direction(part) !== direction(inAll);
  return [...parts.map((part): Judged => (isAgainst(part) ? { ...part, verdict: "unclear" } : part)), inAll];
}

function compareSides(section: string, a: Side, b: Side): Change[] {
  const of = (...figures: VaryingFigure[]) => figures.flatMap((each) => compareSpreads(each, a.spreads, b.spreads));
  const times = [...of("time", "p50", "p95", "p99", "prefill", "decode"), ...(a.isStream ? of("firstByte") : [])];
  return [
    ...(hasWaits(a.spreads) || hasWaits(b.spreads) ? asClientsSeeIt([...times, ...of("unread")], of("inAll")) : times),
    ...compareMemory(a.memory, b.memory),
    ...of("energy"),
  ].map((judged) => ({ section, ...judged, isOnce: a.isOnce && b.isOnce }));
}

/** A run that stopped early, or whose requests failed, is no better for having taken less. */
export const withNoneBetter = (changes: Change[]): Change[] =>
  changes.map((change) => (change.verdict.endsWith("better") ? { ...change, verdict: "unclear" } : change));

/** `nameOfB` is what the warnings call it. */
export function compareRuns(a: ComparedRun, b: ComparedRun, nameOfB = "B"): Comparison {
  const [first, second] = [a.sides, b.sides];
  const changes = [...first].flatMap(([section, side]) =>
    second.has(section) ? compareSides(section, side, second.get(section) as Side) : [],
  );
  const faults = faultsOf(a.report, b.report);
  const repeated = [...first].filter(([, { isOnce }]) => !isOnce);
  if (repeated.length > 0 && repeated.every(([section]) => !second.has(section)))
    faults.push({ kind: "otherWork", section: null, message: "has none of the sections and routes that repeat in A." });
  const cardsOf = ({ report }: ComparedRun) => report.gpus.map(({ name }) => name).join(", ") || "no GPU";
  return {
    changes: faults.some(({ kind }) => kind !== "newFinding") ? withNoneBetter(changes) : changes,
    faults,
    onlyInA: [...first.keys()].filter((section) => !second.has(section)),
    onlyInB: [...second.keys()].filter((section) => !first.has(section)),
    warnings: [
      ...a.report.warnings.map((warning) => `A: ${warning}`),
      ...[badEndOf(a.report) ?? []].flat().map(({ message }) => `A ${message}`),
      ...b.report.warnings.map((warning) => `${nameOfB}: ${warning}`),
      ...(cardsOf(a) === cardsOf(b) ? [] : [`A ran on ${cardsOf(a)}, and ${nameOfB} on ${cardsOf(b)}.`]),
    ],
  };
}
