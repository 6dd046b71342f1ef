// What one run brings to a comparison: each figure, with a standard error from how it varied within that run.
import { groupBy } from "../../base/group-by.js";
import { doubt, estimated, type Figure, measured } from "../../figures/figure.js";
import { GAP_SECONDS, GAPS, PREFILL_SECONDS, PROMPT_TOKENS } from "../model/language.js";
import type { RunModel } from "../model/run-model.js";
import { JOULES, SECONDS, type SectionStats } from "../model/section-stats.js";
import { median, type Row, thin } from "../model/series.js";
import { blocksOf, TrafficRow } from "../model/traffic.js";
import { type Requests, trafficByRouteOf } from "../model/whole-server.js";
import { inTreeOrder } from "../process-report.js";
import type { Report } from "../report.js";

const BLOCKS = 16;
const MIN_BLOCKS = 5;
// From the median absolute deviation to the standard error of a median, for a normal spread.
const ERROR_PER_DEVIATION = 1.4826 * 1.2533;
const ERROR_PER_P95 = 1.2533 / 1.645;
const IN_TICKS = "The wait to be read is known in the kernel's ticks of 1 to 10 ms.";
// A quantile with fewer requests above it is little more than the slowest one.
const MIN_ABOVE = 2;

export const WHOLE_RUN = "(whole run)";
/** What a language model is compared under, and what `--only` matches for it. */
export const tokensName = (model: string) => `tokens (${model})`;
const QUANTILES = { p50: 0.5, p95: 0.95, p99: 0.99 } as const;
const RATES = { prefill: [PROMPT_TOKENS, PREFILL_SECONDS], decode: [GAPS, GAP_SECONDS] } as const;

/**
 * `unread` is the mean wait to be read, and `inAll` that with the mean time of the request, as a client sees it. `firstByte` is
 * a median. `prefill` and `decode` are tokens a second, and `perSecond` is any other rate.
 */
export type VaryingFigure =
  "time" | "energy" | "unread" | "inAll" | "firstByte" | "perSecond" | keyof typeof QUANTILES | keyof typeof RATES;
export type MemoryFigure = "allocated" | "tensors" | "card" | "host";

type Served = Omit<Requests["routes"][number], "route">;

export interface Spread {
  typical: Figure;
  /** Null where there are too few repeats to tell. */
  error: number | null;
}

export interface Side {
  /** It happened only once in its process, as the start-up does. */
  isOnce: boolean;
  isStream?: boolean;
  spreads: Partial<Record<VaryingFigure, Spread>>;
  memory: Record<MemoryFigure, Figure> | null;
}

/** `means` are of the stretches of a run. `total` stands in where there are none, and says how sure they are. */
function spreadOf(means: number[], total: Figure): Spread {
  if (total.value === null || means.length === 0) return { typical: total, error: null };
  const typical = median(means);
  const deviation = median(means.map((mean) => Math.abs(mean - typical)));
  const error = means.length < MIN_BLOCKS ? null : (ERROR_PER_DEVIATION * deviation) / Math.sqrt(means.length);
  return { typical: doubt(measured(typical), total.reason), error };
}

/** From the start of one repeat to that of the next, so that the time between them counts too. */
export function paceOf({ series, totalSeconds, count }: SectionStats): Spread {
  const blocks = series.thinned(BLOCKS);
  const periods = blocks.slice(0, -1).map((block, at) => ((blocks[at + 1] as Row).start - block.start) / block.count);
  return spreadOf(periods, measured(totalSeconds / count));
}

/** The jackknife's: a figure that hangs on one stretch of the run, as a p99 does on a hiccup, moves when that is left out. */
function errorOf<Block>(blocks: Block[], estimate: (blocks: Block[]) => number): number | null {
  if (blocks.length < MIN_BLOCKS) return null;
  const estimates = blocks.map((_, index) => estimate(blocks.toSpliced(index, 1)));
  const mean = estimates.reduce((sum, each) => sum + each) / blocks.length;
  const error = Math.sqrt((1 - 1 / blocks.length) * estimates.reduce((sum, each) => sum + (each - mean) ** 2, 0));
  return Number.isFinite(error) ? error : null;
}

const memoryOf = (of: Pick<Report["totals"], `${"allocated" | "tensor" | "cardMemory" | "hostMemory"}PeakBytes`>) => ({
  allocated: of.allocatedPeakBytes,
  tensors: of.tensorPeakBytes,
  card: of.cardMemoryPeakBytes,
  host: of.hostMemoryPeakBytes,
});

function addSections(sides: Map<string, Side>, { ranks }: RunModel): void {
  const severalRanks = new Set(ranks.map(({ header }) => header.rank)).size > 1;
  for (const process of ranks) {
    for (const section of inTreeOrder(process).filter(({ count }) => count > 0)) {
      const key = severalRanks ? `rank ${process.header.rank}: ${section.path}` : section.path;
      if (sides.has(key)) continue;
      const figures = process.figuresOf(section);
      const [time, energy] = [
        spreadOf(section.series.means(SECONDS, BLOCKS), figures.totalSeconds),
        spreadOf(section.series.means(JOULES, BLOCKS), figures.energyJoules),
      ];
      sides.set(key, {
        isOnce: section.count <= section.threads.size,
        spreads: { time, energy },
        memory: memoryOf(figures),
      });
    }
  }
}

/** A route that sends its answer in one piece has its first byte at its end. The error is that of a normal spread's median. */
function firstByteOf(route: Served): Spread {
  const { count, p50Seconds, p95Seconds } = route.firstByte ?? route;
  const error = count < MIN_BLOCKS ? null : (ERROR_PER_P95 * (p95Seconds - p50Seconds)) / Math.sqrt(count);
  return { typical: measured(p50Seconds), error };
}

function waitsOf({ waits }: Served, blocks: TrafficRow[]): Side["spreads"] {
  if (!waits) return {};
  const spreadBy = (typical: number, meanOf: (row: TrafficRow) => number) => ({
    typical: estimated(typical, IN_TICKS),
    error: errorOf(blocks, (some) => meanOf(TrafficRow.of(some))),
  });
  const { meanSeconds } = TrafficRow.of(blocks);
  return {
    unread: spreadBy(waits.seconds / waits.count, ({ unreadSeconds, timed }) => unreadSeconds / timed),
    ...(meanSeconds >= 0 && { inAll: spreadBy(meanSeconds, (row) => row.meanSeconds) }),
  };
}

/** Of one route, or of all. */
export function requestSpreadsOf(figures: Served, rows: TrafficRow[]): Side["spreads"] {
  const { count, perSecond } = figures;
  const blocks = blocksOf(rows, count / BLOCKS);
  const spreads: Side["spreads"] = { ...waitsOf(figures, blocks), firstByte: firstByteOf(figures) };
  for (const [name, share] of Object.entries(QUANTILES) as [keyof typeof QUANTILES, number][]) {
    const isKnown = Math.round(count * (1 - share) * 100) >= 100 * MIN_ABOVE;
    const error = isKnown ? errorOf(blocks, (some) => TrafficRow.of(some).quantile(share) as number) : null;
    spreads[name] = { typical: measured(figures[`${name}Seconds`]), error };
  }
  const rateOf = (some: TrafficRow[]) =>
    TrafficRow.of(some).count / some.reduce((sum, { start, end }) => sum + end - start, 0);
  if (perSecond !== null) spreads.perSecond = { typical: measured(perSecond), error: errorOf(blocks, rateOf) };
  return spreads;
}

function addRoutes(sides: Map<string, Side>, { ranks }: RunModel, { requests }: Report): void {
  const traffic = trafficByRouteOf(ranks);
  for (const figures of requests?.routes ?? []) {
    const { route, count, firstByte } = figures;
    const { spreads = {}, memory = null } = sides.get(route) ?? {};
    sides.set(route, {
      isOnce: count === 1,
      isStream: Boolean(firstByte),
      spreads: { ...spreads, ...requestSpreadsOf(figures, traffic.get(route)?.rows ?? []) },
      memory,
    });
  }
}

function addLanguageModels(sides: Map<string, Side>, { ranks }: RunModel, { generations }: Report): void {
  for (const copies of groupBy(
    ranks.flatMap(({ language }) => language.models),
    ({ name }) => name,
  )) {
    const figures = generations.find(({ model }) => model === copies[0]?.name);
    if (!figures) continue;
    const rows = copies.flatMap(({ series }) => series.rows).sort((a, b) => a.start - b.start);
    const spreads: Side["spreads"] = {};
    for (const [name, [tokens, seconds]] of Object.entries(RATES) as [
      keyof typeof RATES,
      readonly [number, number],
    ][]) {
      const sumOf = (some: Row[], channel: number) => some.reduce((sum, row) => sum + (row.sum(channel) ?? 0), 0);
      const blocks = thin(
        rows.filter((row) => row.sum(tokens)),
        BLOCKS,
      );
      const error = errorOf(blocks, (some) => sumOf(some, tokens) / sumOf(some, seconds));
      spreads[name] = { typical: figures[`${name}TokensPerSecond`], error };
    }
    sides.set(tokensName(figures.model), { isOnce: false, spreads, memory: null });
  }
}

/** By the section, the route or the language model that each is of. */
export function sidesOf(model: RunModel, report: Report): Map<string, Side> {
  const { totals } = report;
  const spreads = {
    time: { typical: measured(model.seconds), error: null },
    energy: { typical: totals.energyJoules, error: null },
  };
  const sides = new Map<string, Side>([[WHOLE_RUN, { isOnce: true, spreads, memory: memoryOf(totals) }]]);
  addSections(sides, model);
  addRoutes(sides, model, report);
  addLanguageModels(sides, model, report);
  return sides;
}
