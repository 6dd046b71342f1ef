// Gives a finding its process, its time and its steps, and the part of the page that shows it.
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { Steps } from "../model/steps.js";
import type { Finding } from "./finding.js";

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

export function locate(
  { kind, cost, title, evidence, advice, subject = {} }: Finding,
  model: RunModel,
): LocatedFinding {
  const { seconds = null, step = null, section = null, metric = null } = subject;
  const process = subject.process ?? (model.processes[0] as ProcessModel);
  const repeats =
    subject.during ?? [...process.sections.values()].find(({ path }) => path === section)?.series.thinned(1)[0];
  const [start, end] = [seconds ?? repeats?.start ?? process.start, seconds ?? repeats?.end ?? process.end];
  const stepping = process.isLauncher ? model.ranks[0] : process;
  const steps = step === null ? stepping && new Steps(stepping).between(start, end) : { first: step, last: step };
  const ownChart = section === null ? "gpu-utilization" : idOfTimeChart(section);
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
      shownIn: metric === null ? (subject.shownIn ?? SHOWN_IN[kind] ?? ownChart) : idOfMetricChart(metric),
    },
  };
}
