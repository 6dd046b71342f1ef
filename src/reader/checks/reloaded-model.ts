// The finding that a model is loaded again for each use.

import { groupBy } from "../../base/group-by.js";
import { formatShortSite } from "../../base/sources/site.js";
import { formatSeconds, percent, plural } from "../../base/units.js";
import { generationName, modelLoadName, modelRunName, OTHER_MODELS, runCountOf } from "../../format/format.js";
import type { RecordedModel } from "../../format/records.js";
import { budgetOf } from "../budget/time-budget.js";
import { workSecondsOf } from "../model/language.js";
import type { ProcessModel } from "../model/process-model.js";
import { keyOfPath } from "../model/process-totals.js";
import { type SectionStats, totalSecondsOf } from "../model/section-stats.js";
import { isRoute, isServer } from "../model/serving.js";
import { adviceFor } from "./advice/advice-for.js";
import { type Check, type Finding, MIN_LOST_SHARE, worstOf } from "./finding.js";

const SHARE_MODEL = "Load it once, and share it.";
const [MIN_RELOADS, MIN_RELOAD_SECONDS, MIN_RELOAD_SHARE] = [8, 0.5, 0.3];

const sumOf = (values: (number | undefined)[]) => values.reduce<number>((sum, value) => sum + (value ?? 0), 0);

const isWorthMending = (loadSeconds: number, share: number, cost: number) =>
  loadSeconds >= MIN_RELOAD_SECONDS && share >= MIN_RELOAD_SHARE && cost >= MIN_LOST_SHARE;

interface Copy extends Pick<RecordedModel, "name" | "framework"> {
  thread: number;
  loads: { count: number; seconds: number } | null;
  reloads?: RecordedModel["reloads"] | null;
  runs: { count: number; seconds: number } | null;
}

/** A thread's loads are not recorded for a language model, so each counts with the mean of the process's. */
function languageCopiesOf({ language, sections }: ProcessModel): Copy[] {
  return language.models
    .filter(({ weights }) => weights)
    .map((model) => {
      const loads = [...sections.values()].filter(({ names }) => names.at(-1) === modelLoadName(model.name));
      const seconds = totalSecondsOf(loads) / sumOf(loads.map(({ count }) => count)) || 0;
      const runs = { count: model.tokens.totals.count, seconds: workSecondsOf(model) };
      return { ...model, loads: { count: 1, seconds }, runs };
    });
}

/** `copies` are one model in each of the threads that have it. */
function reloadsOf({ sections, seconds }: ProcessModel, copies: Copy[]): Finding[] {
  const { name, framework } = copies[0] as Copy;
  const named = (wanted: string) => [...sections.values()].filter(({ names }) => names.at(-1) === wanted);
  const spans = [modelRunName(name), generationName("generate", name)]
    .flatMap(named)
    .flatMap(({ threads }) => [...threads]);
  const firstDone = spans.reduce((first, [, { to }]) => Math.min(first, to), Infinity);
  // A thread that takes over from one that is done with the model loads it again.
  const successors = new Set(spans.flatMap(([thread, { from }]) => (from > firstDone ? thread : [])));
  const isSuccessor = ({ thread }: { thread: number }) => thread > 0 && successors.has(thread);
  const again = copies.map((copy) => (isSuccessor(copy) ? copy.loads : copy.reloads));
  const [count, loadSeconds] = [sumOf(again.map((each) => each?.count)), sumOf(again.map((each) => each?.seconds))];
  const runSeconds = sumOf(copies.map(({ runs }) => runs?.seconds));
  const [share, cost] = [loadSeconds / (loadSeconds + runSeconds), Math.min(1, loadSeconds / seconds)];
  if (name === OTHER_MODELS || count < MIN_RELOADS || !isWorthMending(loadSeconds, share, cost)) return [];
  const site = copies.find(({ reloads }) => reloads?.site)?.reloads?.site;
  return [
    {
      kind: "reloadedModel",
      cost,
      title: `A model is loaded again and again${site ? ` at ${formatShortSite(site)}` : ""}`,
      evidence: `After it had first run, "${name}" was loaded ${plural(count, "more time")}, for ${formatSeconds(loadSeconds)}. Its ${plural(runCountOf(copies), "run")} took ${formatSeconds(runSeconds)}, so loading is ${percent(share)} of its time.`,
      advice:
        2 * copies.filter(isSuccessor).length > count
          ? "Each new worker loads it anew. Keep the workers in a pool, and load it once in each."
          : (adviceFor(framework)?.shareModel ?? SHARE_MODEL),
      subject: { section: named(modelLoadName(name)).sort((a, b) => b.count - a.count)[0]?.path },
    },
  ];
}

/** The sections that `tensorglass run` opens as tfjs loads a model. A job's own of that name may load anything. */
export function tfjsLoadsOf({ sections, totals }: ProcessModel): SectionStats[] {
  const ofJob = totals.files.flatMap((file) => (file.header.automatic ? [] : [...file.sections.values()]));
  return [...sections.values()].filter((section) => section.names.at(-1) === "load" && !ofJob.includes(section));
}

/** tfjs's models have no names, so a loop may load a new one each time. Only a load in each request is judged. */
function loadsInRequests(process: ProcessModel): Finding[] {
  const { sections, serving, seconds } = process;
  return tfjsLoadsOf(process).flatMap((load): Finding[] => {
    const [route] = load.names;
    if (load.names.length > 2 || !isRoute(serving, route)) return [];
    const requests = sections.get(keyOfPath([route as string]));
    if (!requests?.count || load.count < Math.max(MIN_RELOADS, requests.count / 2)) return [];
    const [share, cost] = [load.totalSeconds / requests.totalSeconds, Math.min(1, load.totalSeconds / seconds)];
    if (!isWorthMending(load.totalSeconds, share, cost)) return [];
    return [
      {
        kind: "reloadedModel",
        cost,
        title: `A model is loaded in each request to ${route}`,
        evidence: `Its ${plural(requests.count, "request")} had ${plural(load.count, "load")}, for ${formatSeconds(load.totalSeconds)}, which is ${percent(Math.min(1, share))} of their time.`,
        advice: SHARE_MODEL,
        subject: { section: load.path },
      },
    ];
  });
}

function unjudgedLoads(process: ProcessModel): string[] {
  const loads = tfjsLoadsOf(process);
  const [count, seconds] = [sumOf(loads.map((each) => each.count)), totalSecondsOf(loads)];
  const share = Math.min(1, seconds / budgetOf(process).seconds);
  if (count < MIN_RELOADS || seconds < MIN_RELOAD_SECONDS || share < MIN_LOST_SHARE) return [];
  return [
    `${percent(share)} of the time goes to ${plural(count, "load")} of a tfjs model. Whether they are of the same one is not known. If so, load it once.`,
  ];
}

export const reloadedModel: Check = {
  whenClear: "No model is loaded again and again.",
  applies: ({ ranks }) =>
    ranks.some(
      ({ serving, language, framework }) =>
        serving.models.length + language.models.length > 0 || (framework && isServer(serving)),
    ),
  find: (model) =>
    worstOf(model, model.ranks, (process) => [
      ...groupBy([...process.serving.models, ...languageCopiesOf(process)], ({ name }) => name).flatMap((copies) =>
        reloadsOf(process, copies),
      ),
      ...loadsInRequests(process),
    ]),
  doubts: ({ ranks }) => ranks.flatMap(unjudgedLoads).slice(0, 1),
};
