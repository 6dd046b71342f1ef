// Two runs side by side. Noise is judged from how each section varied within its own run.

import { printable } from "../../base/printable.js";
import { formatBytes, formatJoules, formatSeconds } from "../../base/units.js";
import { doubt, type Figure, formatFigure, measured } from "../../figures/figure.js";
import { type Column, formatTable } from "../../figures/table.js";
import type { RunModel } from "../model/run-model.js";
import { JOULES, SECONDS, type SectionStats } from "../model/section-stats.js";
import { median } from "../model/series.js";
import { inTreeOrder } from "../process-report.js";
import { figuresOf } from "../report.js";

const BLOCKS = 16;
const MIN_BLOCKS = 5;
const STANDARD_ERRORS = 3;
// From the median absolute deviation to the standard error of a median, for a normal spread.
const ERROR_PER_DEVIATION = 1.4826 * 1.2533;

// No two runs agree more closely than this, whatever each says of itself.
const FLOORS = {
  time: { share: 0.03, amount: 20e-6, amountAlone: 0.1 },
  energy: { share: 0.03, amount: 0, amountAlone: 10 },
};
const SAMPLED_MEMORY_SHARE = 0.1;

const WHOLE_RUN = "(whole run)";

export interface Change {
  section: string;
  /** Time and energy are those of a typical repeat: the median of the means of 16 stretches. Memory is the peak. */
  figure: "time" | "energy" | "allocated" | "tensors" | "card" | "host";
  a: Figure;
  b: Figure;
  /** Null from nothing to something. */
  changePercent: number | null;
  /** Null where there are too few repeats to tell. */
  noisePercent: number | null;
  verdict: "same" | "better" | "worse" | "maybe better" | "maybe worse";
}

export interface Comparison {
  changes: Change[];
  onlyInA: string[];
  onlyInB: string[];
  warnings: string[];
}

interface Spread {
  typical: Figure;
  error: number | null;
}

interface Side {
  time: Spread;
  energy: Spread;
  memory: Record<"allocated" | "tensors" | "card" | "host", Figure>;
}

function spreadOf({ series }: SectionStats, channel: number, total: Figure): Spread {
  const means = series.means(channel, BLOCKS);
  if (total.value === null || means.length === 0) return { typical: total, error: null };
  const typical = median(means);
  const deviation = median(means.map((mean) => Math.abs(mean - typical)));
  const error = means.length < MIN_BLOCKS ? null : (ERROR_PER_DEVIATION * deviation) / Math.sqrt(means.length);
  return { typical: doubt(measured(typical), total.reason), error };
}

function sidesOf(model: RunModel): Map<string, Side> {
  const { totals } = figuresOf(model);
  const memoryOf = (of: Pick<typeof totals, `${"allocated" | "tensor" | "cardMemory" | "hostMemory"}PeakBytes`>) => ({
    allocated: of.allocatedPeakBytes,
    tensors: of.tensorPeakBytes,
    card: of.cardMemoryPeakBytes,
    host: of.hostMemoryPeakBytes,
  });
  const once = (typical: Figure) => ({ typical, error: null });
  const sides = new Map([
    [
      WHOLE_RUN,
      { time: once(measured(model.seconds)), energy: once(totals.energyJoules), memory: memoryOf(totals) } as Side,
    ],
  ]);
  const severalRanks = new Set(model.ranks.map(({ header }) => header.rank)).size > 1;
  for (const process of model.ranks) {
    for (const section of inTreeOrder(process).filter(({ count }) => count > 0)) {
      const figures = process.figuresOf(section);
      const key = severalRanks ? `rank ${process.header.rank}: ${section.path}` : section.path;
      const time = spreadOf(section, SECONDS, figures.totalSeconds);
      if (!sides.has(key))
        sides.set(key, { time, energy: spreadOf(section, JOULES, figures.energyJoules), memory: memoryOf(figures) });
    }
  }
  return sides;
}

/** A difference up to `noise` is none. */
function judge(
  section: string,
  figure: Change["figure"],
  a: Figure,
  b: Figure,
  noise: number,
  isSure: boolean,
): Change[] {
  if (a.value === null || b.value === null) return [];
  const percentOfA = (amount: number) => (a.value > 0 ? (100 * amount) / a.value : amount === 0 ? 0 : null);
  const direction = b.value > a.value ? "worse" : "better";
  const verdict = Math.abs(b.value - a.value) <= noise ? "same" : isSure ? direction : (`maybe ${direction}` as const);
  return [
    {
      section,
      figure,
      a,
      b,
      changePercent: percentOfA(b.value - a.value),
      noisePercent: isSure ? percentOfA(noise) : null,
      verdict,
    },
  ];
}

function compareSides(section: string, a: Side, b: Side): Change[] {
  const repeated = (figure: "time" | "energy") => {
    const [first, second, floor] = [a[figure], b[figure], FLOORS[figure]];
    const isSure = first.error !== null && second.error !== null;
    const within = isSure
      ? STANDARD_ERRORS * Math.hypot(first.error as number, second.error as number)
      : floor.amountAlone;
    return judge(
      section,
      figure,
      first.typical,
      second.typical,
      Math.max(within, floor.amount, floor.share * (first.typical.value ?? 0)),
      isSure,
    );
  };
  // The most exact kind that both runs have. An estimate of allocated memory may be the tensors' bytes in its place.
  const kind = [a, b].every((side) => side.memory.allocated.quality === "measured")
    ? "allocated"
    : (["tensors", "allocated", "card", "host"] as const).find(
        (each) => a.memory[each].value !== null && b.memory[each].value !== null,
      );
  const noise = kind === "card" || kind === "host" ? SAMPLED_MEMORY_SHARE * (a.memory[kind].value as number) : 0;
  return [
    ...repeated("time"),
    ...(kind ? judge(section, kind, a.memory[kind], b.memory[kind], noise, true) : []),
    ...repeated("energy"),
  ];
}

const isWhole = ({ processes }: RunModel) =>
  processes.every(({ state, totals: { exit } }) => state === "finished" && (!exit || exit.code === 0));

/** `nameOfB` is what the warnings call it. */
export function compareRuns(a: RunModel, b: RunModel, nameOfB = "B"): Comparison {
  const [first, second] = [sidesOf(a), sidesOf(b)];
  const warningsOf = (name: string, model: RunModel) => [
    ...model.warnings.map((warning) => `${name}: ${warning}`),
    ...(isWhole(model) ? [] : [`${name} did not run to its end.`]),
  ];
  const cardsOf = ({ cards }: RunModel) => cards.map(({ card }) => card.gpu.name).join(", ") || "no GPU";
  return {
    changes: [...first]
      .flatMap(([section, side]) =>
        second.has(section) ? compareSides(section, side, second.get(section) as Side) : [],
      )
      // A run that stopped early is no better for having used less.
      .filter(({ section, verdict }) => section !== WHOLE_RUN || !verdict.endsWith("better") || isWhole(b)),
    onlyInA: [...first.keys()].filter((section) => !second.has(section)),
    onlyInB: [...second.keys()].filter((section) => !first.has(section)),
    warnings: [
      ...warningsOf("A", a),
      ...warningsOf(nameOfB, b),
      ...(cardsOf(a) === cardsOf(b) ? [] : [`A ran on ${cardsOf(a)}, and ${nameOfB} on ${cardsOf(b)}.`]),
    ],
  };
}

export const regressionsOf = ({ changes }: Comparison, thresholdPercent: number) =>
  changes.filter(
    ({ verdict, changePercent }) => verdict.endsWith("worse") && (changePercent ?? Infinity) > thresholdPercent,
  );

export const formatChangePercent = (percent: number) =>
  `${percent > 0 ? "+" : ""}${percent !== 0 && Math.abs(percent) < 0.05 ? percent.toPrecision(1) : percent.toFixed(1)}%`;

export const formatChangeOf = (change: Change, side: "a" | "b") =>
  formatFigure(
    change[side],
    change.figure === "time" ? formatSeconds : change.figure === "energy" ? formatJoules : formatBytes,
  );

export function formatComparison({ changes, onlyInA, onlyInB, warnings }: Comparison, nameOfB = "B"): string {
  const side = (title: string, key: "a" | "b"): Column<Change> => ({
    title,
    figure: (row) => row[key],
    cell: (row) => formatChangeOf(row, key),
  });
  const isFirst = new Set(changes.filter((change, index) => change.section !== changes[index - 1]?.section));
  const table = formatTable(changes, [
    { title: "Section", left: true, cell: (row) => (isFirst.has(row) ? row.section : "") },
    { title: "Figure", left: true, cell: (row) => row.figure },
    side("A", "a"),
    side(nameOfB, "b"),
    {
      title: "Change",
      cell: ({ changePercent: percent }) => (percent === null ? "new" : formatChangePercent(percent)),
    },
    { title: "Noise", cell: ({ noisePercent }) => (noisePercent === null ? "?" : `±${noisePercent.toFixed(1)}%`) },
    { title: "Verdict", left: true, cell: (row) => row.verdict },
  ]);
  const only = (name: string, sections: string[]) =>
    sections.length > 0 ? [`Only in ${name}: ${sections.join(", ")}`] : [];
  const notes = [...only("A", onlyInA), ...only(nameOfB, onlyInB), ...warnings.map((warning) => `Note: ${warning}`)];
  return [table, "?   too few repeats to tell noise from change", ...notes.map(printable)].join("\n");
}
