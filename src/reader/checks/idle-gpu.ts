// The finding that the job holds a card and leaves it mostly idle, with what the host does meanwhile.
import { formatBytes, formatSeconds, percent, sentences } from "../../base/units.js";
import { busyCoresOver, heldCardsOf, type Span, utilizationOver, workingTimeOf } from "../budget/card-use.js";
import { BACKWARD_PASS, type Part } from "../budget/parts.js";
import { budgetOf, shareOf } from "../budget/time-budget.js";
import type { CardStats } from "../model/card-stats.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { isServer } from "../model/serving.js";
import { adviceFor } from "./advice/advice-for.js";
import { type Check, type Finding, MOST_OF_THE_TIME } from "./finding.js";

const MAX_UTILIZATION = 0.35;
// The card's sensor refreshes five times a second.
const MIN_SECONDS = 3;
const MANY_CORES = 2;
const MIN_TOLD_UPLOAD_BYTES = 2 ** 28;

interface Use extends Span {
  process: ProcessModel;
  card: CardStats;
  utilization: number;
}

/** Of its busiest card, since a framework may take memory on all. Null for a server, whose card works when a request comes. */
function useOf({ processes, ranks }: RunModel): Use | null {
  const looping = ranks.filter((rank) => budgetOf(rank).of === "loop" && heldCardsOf(rank).length > 0);
  if (looping.length === 0 && ranks.some(({ serving }) => isServer(serving))) return null;
  const uses = (looping.length > 0 ? looping : processes).flatMap((process) =>
    heldCardsOf(process).flatMap((card) => {
      const span = looping.length > 0 ? budgetOf(process) : workingTimeOf(process, card);
      const utilization = span && utilizationOver(process, card, span);
      return span && utilization !== null ? { process, card, start: span.start, end: span.end, utilization } : [];
    }),
  );
  const longest = Math.max(...uses.map(({ start, end }) => end - start));
  const lasting = uses.filter(({ start, end }) => end - start >= longest / 2);
  return lasting.sort((a, b) => b.utilization - a.utilization)[0] ?? null;
}

function describeUploads({ kernels }: ProcessModel): string | false {
  const bytes = kernels?.total.copies.hostToDevice.bytes.value ?? 0;
  return bytes >= MIN_TOLD_UPLOAD_BYTES && `By its traced copies, it uploaded ${formatBytes(bytes)}.`;
}

function whatTheHostDoes(use: Use): Pick<Finding, "evidence" | "advice"> {
  const budget = budgetOf(use.process);
  const advice = adviceFor(use.process.framework?.name ?? "");
  const top = budget.parts.find(({ kind }) => kind !== "gpu" && kind !== "idle") as Part;
  const [share, inOps] = [top.seconds / budget.seconds, shareOf(budget, "op", "tfjs")];
  const cores = busyCoresOver(use.process, use);
  if (share < MOST_OF_THE_TIME && inOps >= MOST_OF_THE_TIME && advice?.tinyOps)
    return {
      evidence: `Meanwhile the host spends ${percent(inOps)} of the time on the fixed cost of each op, spread over many.`,
      advice: advice.tinyOps,
    };
  if (top.kind !== "cpu" && top.kind !== "elsewhere")
    return {
      evidence: `Meanwhile the host spends ${percent(share)} of the time in ${top.name}.`,
      advice:
        (top.name === BACKWARD_PASS && advice?.backwardPass) ||
        "Make that part faster, or do it beside the GPU's work. Larger batches give the GPU more to do at a time.",
    };
  return cores >= MANY_CORES
    ? {
        evidence: `Meanwhile the job keeps ${cores.toFixed(1)} cores busy.`,
        advice:
          "The work seems to run on the CPU. Check that the model and all its layers are on the GPU. If they are, it is the preparing of inputs that holds it up.",
      }
    : {
        evidence: "Meanwhile the job keeps about one core busy.",
        advice:
          "One thread holds the GPU up, by preparing inputs or by launching small pieces of work. Use larger batches, and prepare them in other threads or processes.",
      };
}

const isMostlyIdle = (use: Use | null): use is Use => use !== null && use.utilization < MAX_UTILIZATION;
const isTooShort = ({ start, end }: Use) => end - start < MIN_SECONDS;
const hostWaitsToo = ({ process }: Use) => shareOf(budgetOf(process), "idle") >= MOST_OF_THE_TIME;
// The usual cure for an idle GPU takes more memory.
const ranOutOfMemory = (found: Finding[]) => found.some(({ kind }) => kind === "outOfMemory");

export const idleGpu: Check = {
  whenClear: "The GPU was busy for much of the steady part.",
  applies: (model) => useOf(model) !== null,
  find(model, earlier) {
    const use = useOf(model);
    if (!isMostlyIdle(use) || isTooShort(use) || hostWaitsToo(use) || ranOutOfMemory(earlier)) return [];
    const { process, card, start, end, utilization } = use;
    const { evidence, advice } = whatTheHostDoes(use);
    const what = budgetOf(process).of === "loop" ? "the loop's" : "the job's";
    return [
      {
        kind: "idleGpu",
        cost: Math.min(0.9, ((1 - utilization) * (end - start)) / process.seconds),
        title: `The GPU is idle ${percent(1 - utilization)} of the time`,
        evidence: sentences(
          `${card.gpu.name} was ${percent(utilization)} busy over ${what} ${formatSeconds(end - start)} on it.`,
          evidence,
          describeUploads(process),
        ),
        advice,
        sequel: `The GPU is only ${percent(utilization)} busy meanwhile.`,
        subject: { process, during: { start, end } },
      },
    ];
  },
  doubts(model, found) {
    const use = useOf(model);
    if (!isMostlyIdle(use) || found.some(({ kind }) => kind === "dataWait")) return [];
    const busy = `The GPU was only ${percent(use.utilization)} busy`;
    if (ranOutOfMemory(found)) return [`${busy}. Its speed is judged once the job no longer runs out of memory.`];
    return [
      isTooShort(use)
        ? `${busy}, over too short a time to judge. A longer run tells.`
        : `${busy}, and the host was mostly idle too. That is no fault if the job waits for requests. If it waits for data, load the next part meanwhile.`,
    ];
  },
};
