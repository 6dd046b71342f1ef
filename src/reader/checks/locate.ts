// Gives a finding its process, its time and its steps, and the part of the page that shows it.
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { Steps } from "../model/steps.js";
import type { NamedFrame } from "./blame.js";
import type { Finding, Subject } from "./finding.js";

export interface Where {
  /** The `label` of a process. */
  process: string;
  /** On the run's clock. For a moment, both are the same. */
  startSeconds: number;
  endSeconds: number;
  /** Null where the job has no steps. */
  firstStep: number | null;
  lastStep: number | null;
  section: string | null;
  metric: string | null;
  /** For a finding from sampled stacks: their thread, which is 0 for the main one, and the function that it names. */
  thread: number;
  frame: NamedFrame | null;
  /** The id of a chart or a table on the page. */
  shownIn: string;
}

export type LocatedFinding = Pick<Finding, "kind" | "cost" | "title" | "evidence" | "advice"> & { where: Where };

export const idOfMetricChart = (name: string) => `metric ${name}`;
export const idOfTimeChart = (path: string) => `time ${path}`;

/** The others are shown by their metric, or else by the durations of their section. */
const SHOWN_IN: Record<string, string> = {
  failed: "lanes",
  failedRequests: "request-rate",
  slowerRequests: "request-latency",
  failedRuns: "models",
  failedWorkers: "ranks",
  repeatedPrompt: "language-models",
  oversizedContext: "context-use",
  outOfMemory: "host-memory",
  hostLeak: "host-memory",
  leak: "tensor-memory",
  slowCode: "flame",
  slowOp: "flame",
  tinyOps: "flame",
  blockedLoop: "requests",
  tooManyThreads: "host-cpu",
  readback: "transfers",
  launchBound: "gpu-time",
  cpuFallback: "ops",
  cpuBackend: "gpu-utilization",
  throttled: "gpu-clock",
  sharedCard: "gpu-memory",
  nonFinite: "lanes",
};

/** Where the process has no card or no sections, its backend or its load is what there is to see. */
function evidenceOf(kind: Finding["kind"], { shownIn, section, metric }: Subject, process: ProcessModel): string {
  if (metric != null) return idOfMetricChart(metric);
  const id = shownIn ?? SHOWN_IN[kind] ?? (section == null ? "gpu-utilization" : idOfTimeChart(section));
  if (id === "gpu-utilization" && process.cards.length === 0) return "ranks";
  return id === "lanes" && process.sections.size === 0 ? "host-cpu" : id;
}

export function locate(
  { kind, cost, title, evidence, advice, subject = {} }: Finding,
  model: RunModel,
): LocatedFinding {
  const { seconds = null, step = null, section = null, metric = null, thread = 0, frame = null } = subject;
  const process = subject.process ?? (model.processes[0] as ProcessModel);
  const repeats =
    subject.during ?? [...process.sections.values()].find(({ path }) => path === section)?.series.thinned(1)[0];
  const [start, end] = [seconds ?? repeats?.start ?? process.start, seconds ?? repeats?.end ?? process.end];
  const stepping = process.isLauncher ? model.ranks[0] : process;
  const steps = step === null ? stepping && new Steps(stepping).between(start, end) : { first: step, last: step };
  return {
    ...{ kind, cost, title, evidence, advice },
    where: {
      process: process.label,
      startSeconds: start,
      endSeconds: end,
      firstStep: steps?.first ?? null,
      lastStep: steps?.last ?? null,
      section,
      metric,
      thread,
      frame,
      shownIn: evidenceOf(kind, subject, process),
    },
  };
}
