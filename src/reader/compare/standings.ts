// Which of several runs is fastest, by the few figures that stand for its kind of job.
import { type Figure, mapFigure } from "../../figures/figure.js";
import { budgetOf } from "../budget/time-budget.js";
import { Steps } from "../model/steps.js";
import { trafficOf } from "../model/whole-server.js";
import { type ComparedRun, compareSpreads, isRate } from "./compare.js";
import { faultsOf } from "./faults.js";
import { paceOf, requestSpreadsOf, type Spread, tokensName, type VaryingFigure, WHOLE_RUN } from "./sides.js";

const [STEP, SAMPLES] = ["Time for each step", "Samples a second"];

export interface Standing {
  label: string;
  figure: VaryingFigure;
  /** One for each run, which is null where that run lacks it. */
  values: (Figure | null)[];
  /** The places of the fastest run and of those within its noise. Empty where that is all of them. */
  fastest: number[];
}

type Lead = [label: string, figure: VaryingFigure, spread: Spread | undefined];

function loopLeadsOf({ model: { ranks }, report: { config } }: ComparedRun): Lead[] {
  const process = ranks.find((rank) => budgetOf(rank).of === "loop") ?? ranks[0];
  if (!process) return [];
  const { section: step } = new Steps(process);
  const { of, paths } = budgetOf(process);
  const section = step ?? [...process.sections.values()].find(({ path }) => of === "loop" && paths.join() === path);
  if (!section) return [];
  const time = paceOf(section);
  if (!step) return [[`Time for each ${section.path}`, "time", time]];
  const [{ batchSize }, seconds] = [config, time.typical.value];
  if (typeof batchSize !== "number" || !seconds) return [[STEP, "time", time]];
  const error = time.error === null ? null : (batchSize * time.error) / seconds ** 2;
  return [
    [STEP, "time", time],
    [SAMPLES, "perSecond", { typical: mapFigure(time.typical, () => batchSize / seconds), error }],
  ];
}

function leadsOf(run: ComparedRun): Lead[] {
  const { model, report, sides } = run;
  const served = report.requests && requestSpreadsOf(report.requests, trafficOf(model.ranks).rows);
  const ofModels = report.generations.flatMap(({ model: name }): Lead[] => {
    const { decode, prefill } = sides.get(tokensName(name))?.spreads ?? {};
    const whose = report.generations.length > 1 ? ` (${name})` : "";
    return [
      [`Decode, tokens a second${whose}`, "decode", decode],
      [`Prefill, tokens a second${whose}`, "prefill", prefill],
    ];
  });
  const leads: Lead[] = [
    ["Requests a second", "perSecond", served?.perSecond],
    ["p50 of all requests", "p50", served?.p50],
    ["p99 of all requests", "p99", served?.p99],
    ...ofModels,
    ...(ofModels.length > 0 ? [] : loopLeadsOf(run)),
  ];
  return leads.filter(([, , spread]) => spread?.typical.value != null);
}

/** `spreads` has one for each run that may win. */
function fastestOf(figure: VaryingFigure, spreads: (Spread | undefined)[]): number[] {
  const sign = isRate(figure) ? -1 : 1;
  const entrants = spreads
    .flatMap((spread, run) => (spread ? { spread, run, value: spread.typical.value as number } : []))
    .sort((a, b) => sign * (a.value - b.value));
  const isBehind = (spread: Spread) =>
    compareSpreads(figure, { [figure]: entrants[0]?.spread }, { [figure]: spread })[0]?.verdict.endsWith("worse");
  const ahead = entrants.filter(({ spread }) => !isBehind(spread));
  return ahead.length < entrants.length ? ahead.map(({ run }) => run).sort((a, b) => a - b) : [];
}

export function standingsOf(runs: ComparedRun[]): Standing[] {
  const own = runs.map(leadsOf);
  const leads = own.some(({ length }) => length > 0)
    ? own
    : runs.map(({ sides }): Lead[] => [["Time of the whole run", "time", sides.get(WHOLE_RUN)?.spreads.time]]);
  // A run that stopped early, or whose requests failed, is no faster for having done less.
  const mayWin = runs.map(({ report }) =>
    runs.every((other) => faultsOf(other.report, report).every(({ kind }) => kind === "newFinding")),
  );
  // A step of a smaller batch is shorter, and does less.
  const hasOneBatchSize = new Set(runs.map(({ report }) => report.config.batchSize)).size === 1;
  const figures = new Map(leads.flat().map(([label, figure]) => [label, figure]));
  if (hasOneBatchSize) figures.delete(SAMPLES);
  return [...figures].map(([label, figure]) => {
    const spreads = leads.map((ofRun) => ofRun.find(([each]) => each === label)?.[2]);
    const entered = spreads.map((spread, run) => (mayWin[run] ? spread : undefined));
    return {
      label,
      figure,
      values: spreads.map((spread) => spread?.typical ?? null),
      fastest: label === STEP && !hasOneBatchSize ? [] : fastestOf(figure, entered),
    };
  });
}
