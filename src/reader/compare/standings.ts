// Which of several runs is fastest, by the few figures that stand for its kind of job.
import { type Figure, mapFigure } from "../../figures/figure.js";
import { budgetOf } from "../budget/time-budget.js";
import { Steps } from "../model/steps.js";
import { trafficOf } from "../model/whole-server.js";
import { type ComparedRun, compareSpreads, hasWaits, isRate } from "./compare.js";
import { type Fault, faultsOf } from "./faults.js";
import {
  paceOf,
  requestSpreadsOf,
  type Side,
  type Spread,
  tokensName,
  type VaryingFigure,
  WHOLE_RUN,
} from "./sides.js";

const [STEP, SAMPLES, IN_ALL] = ["Time for each step", "Samples a second", "Mean with the wait to be read"];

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

const servedOf = ({ model, report: { requests } }: ComparedRun) =>
  requests ? requestSpreadsOf(requests, trafficOf(model.ranks).rows) : {};

function leadsOf(run: ComparedRun, served: Side["spreads"]): Lead[] {
  const { report, sides } = run;
  const ofModels = report.generations.flatMap(({ model: name }): Lead[] => {
    const { decode, prefill } = sides.get(tokensName(name))?.spreads ?? {};
    const whose = report.generations.length > 1 ? ` (${name})` : "";
    return [
      [`Decode, tokens a second${whose}`, "decode", decode],
      [`Prefill, tokens a second${whose}`, "prefill", prefill],
    ];
  });
  const leads: Lead[] = [
    ["Requests a second", "perSecond", served.perSecond],
    ["p50 of all requests", "p50", served.p50],
    ["p99 of all requests", "p99", served.p99],
    [IN_ALL, "inAll", served.inAll],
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

/** The share of failures among all requests moves with the mix of routes, so only each route's own counts. */
const isHarmless = ({ kind, section }: Fault) => kind === "newFinding" || (kind === "failures" && section === null);

export function standingsOf(runs: ComparedRun[]): Standing[] {
  const served = runs.map(servedOf);
  const own = runs.map((run, place) => leadsOf(run, served[place] ?? {}));
  const leads = own.some(({ length }) => length > 0)
    ? own
    : runs.map(({ sides }): Lead[] => [["Time of the whole run", "time", sides.get(WHOLE_RUN)?.spreads.time]]);
  // A run that stopped early, or whose requests failed, is no faster for having done less.
  const mayWin = runs.map(({ report }) => runs.every((other) => faultsOf(other.report, report).every(isHarmless)));
  // A step of a smaller batch is shorter, and does less.
  const hasOneBatchSize = new Set(runs.map(({ report }) => report.config.batchSize)).size === 1;
  const figures = new Map(leads.flat().map(([label, figure]) => [label, figure]));
  // A server that leaves requests unread for long has short times after that.
  const leavesUnread = served.some(hasWaits);
  if (hasOneBatchSize) figures.delete(SAMPLES);
  if (!leavesUnread) figures.delete(IN_ALL);
  return [...figures].map(([label, figure]) => {
    const spreads = leads.map((ofRun) => ofRun.find(([each]) => each === label)?.[2]);
    const entered = spreads.map((spread, run) => (mayWin[run] ? spread : undefined));
    return {
      label,
      figure,
      values: spreads.map((spread) => spread?.typical ?? null),
      fastest:
        (label === STEP && !hasOneBatchSize) || (/^p\d/.test(figure) && leavesUnread) ? [] : fastestOf(figure, entered),
    };
  });
}
