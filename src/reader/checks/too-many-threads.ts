// The finding that far more threads compute than there are cores for them.
import { formatCores, formatSeconds, percent, plural, sentences } from "../../base/units.js";
import { type ThreadUse, threadUseOf } from "../budget/thread-use.js";
import { budgetOf } from "../budget/time-budget.js";
import { workSecondsOf } from "../model/language.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { adviceFor } from "./advice/advice-for.js";
import { type Check, costOf, type Finding, MIN_SAMPLED_SECONDS, worstOf } from "./finding.js";

const MIN_THREADS_PER_CORE = 2.5;
// Where the process gets less of its cores, it is other programs that crowd it.
const MIN_OWN_SHARE = 0.6;
const MIN_SECONDS = 2;

const ADVICE =
  "Give its thread pools no more threads than it has cores, as with OMP_NUM_THREADS. Libraries count the machine's cores, not a container's.";

function crowdingIn(model: RunModel, process: ProcessModel): Finding[] {
  const isRank = ({ pid }: ThreadUse) => model.ranks.some(({ header }) => header.pid === pid);
  const use = threadUseOf(model, process).find((each) => !process.isLauncher || !isRank(each));
  const { start, end, seconds } = budgetOf(process);
  if (!use || seconds < MIN_SECONDS) return [];
  const { program, pid, busy, running, queued } = use;
  const cores = Math.max(1, use.cores);
  // A server's threads want their cores only while it answers.
  const scale = (end - start) / seconds;
  const waiting = queued / (running + queued);
  const isCrowded = Math.min(busy, scale * (running + queued)) >= MIN_THREADS_PER_CORE * cores;
  if (!isCrowded || scale * running < MIN_OWN_SHARE * use.cores) return [];
  const asking = process.serving.models.find(({ threads = 0 }) => threads > cores);
  return [
    {
      kind: "tooManyThreads",
      cost: Math.min(0.9, (waiting * seconds) / process.seconds),
      title: `${plural(busy, "thread")} compete for ${formatCores(use.cores)}`,
      evidence: sentences(
        `The busy threads${process.isLauncher ? ` of ${program} (pid ${pid})` : ""} spent ${percent(waiting)} of their time waiting for a core. Threads that share one piece of work wait for each other too, which slows each run.`,
        asking && `The session of "${asking.name}" asked for ${asking.threads}.`,
      ),
      advice: adviceFor(process.framework?.name ?? "")?.threads?.(Math.floor(cores)) ?? ADVICE,
      subject: { during: { start, end } },
    },
  ];
}

/** llama.cpp's threads spin as they wait for each other after every op, so one thread too many is enough. */
function spinningIn(process: ProcessModel): Finding[] {
  const cores = Math.max(1, process.limitsOf(0)?.cores ?? Infinity);
  return process.language.models.flatMap((model): Finding[] => {
    const [threads, seconds] = [Math.max(0, ...model.contexts.map((each) => each.threads)), workSecondsOf(model)];
    const isOnCpu = (model.gpuLayers ?? 0) < (model.layers ?? 0);
    if (!isOnCpu || threads <= Math.ceil(cores) || seconds < MIN_SAMPLED_SECONDS) return [];
    return [
      {
        kind: "tooManyThreads",
        cost: 0.9 * costOf(process, seconds),
        title: `${plural(threads, "thread")} compete for ${formatCores(cores)}`,
        evidence: `"${model.name}" worked for ${formatSeconds(seconds)} on that many. They wait for each other after each op, and one that has no core holds up all.`,
        advice: adviceFor(model.framework)?.threads?.(Math.floor(cores)) ?? ADVICE,
      },
    ];
  });
}

export const tooManyThreads: Check = {
  whenClear: "The threads that compute are not many more than the cores.",
  applies: (model) => model.processes.some((process) => threadUseOf(model, process).length > 0),
  find(model) {
    const inRanks = worstOf(model, model.ranks, (rank) => [...spinningIn(rank), ...crowdingIn(model, rank)]);
    const launchers = model.processes.filter(({ isLauncher }) => isLauncher);
    return inRanks.length > 0 ? inRanks : launchers.flatMap((each) => crowdingIn(model, each)).slice(0, 1);
  },
  doubts: (model) =>
    model.ranks
      .filter((rank) => threadUseOf(model, rank).length === 0)
      .flatMap((rank) => {
        const cores = rank.limitsOf(0)?.cores ?? Infinity;
        const asking = rank.serving.models.find(({ threads = 0 }) => threads >= MIN_THREADS_PER_CORE * cores);
        return asking
          ? `"${asking.name}" asked for ${asking.threads} threads on ${formatCores(cores)}. Whether they compete was not judged; a longer run under tensorglass run tells.`
          : [];
      })
      .slice(0, 1),
};
