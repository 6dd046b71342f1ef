// The report's headline figures and sentences, worded once for the terminal and the page.

import { groupBy } from "../base/group-by.js";
import {
  formatBytes,
  formatClock,
  formatCores,
  formatCount,
  formatJoules,
  formatPercent,
  formatRate,
  formatSeconds,
  formatSteps,
  percent,
  plural,
} from "../base/units.js";
import { type Figure, formatFigure, measured } from "../figures/figure.js";
import { hasSessions } from "../format/framework-info.js";
import type { Where } from "../reader/checks/locate.js";
import { KIND_TITLES, type MemoryKinds } from "../reader/model/host-memory.js";
import type { ProcessReport } from "../reader/process-report.js";
import type { Report } from "../reader/report.js";
import { mainProcessOf } from "./shown-budget.js";

const MAX_TOLD_MODELS = 3;

export function describeState({ state, exit, findings }: Pick<Report, "state" | "exit" | "findings">): string {
  if (exit?.signal) return `killed by ${exit.signal}`;
  if (exit?.code) return `failed with exit code ${exit.code}`;
  if (state === "finished" && !exit && /^(failed|outOfMemory)$/.test(findings[0]?.kind ?? "")) return "failed";
  return { finished: "finished", running: "still running", killed: "cut short" }[state];
}

export function describeWhen({ startSeconds, endSeconds, firstStep, lastStep }: Where): string {
  const [start, end] = [formatClock(startSeconds, 1, endSeconds), formatClock(endSeconds)];
  const steps = firstStep === null || lastStep === null ? "" : `, ${formatSteps(firstStep, lastStep)}`;
  return `${start === end ? `At ${start}` : `From ${start} to ${end}`}${steps}.`;
}

/** For a report with no findings. What was not checked follows it. */
export const verdictOf = ({ unseen }: Report) =>
  unseen.length === 0 ? "No problems found." : "Nothing was found in what could be seen. Not checked:";

/** The backend or the providers, the threads and the cores, and the cards. */
export function settingsOf(report: Report): string[] {
  const { framework, models, cores, busyThreads } = mainProcessOf(report);
  const providers = [...new Set(models.flatMap((model) => model.providers?.[0] ?? []))].join(", ");
  const backend = providers || framework?.backend;
  const { gpus } = report;
  return [
    framework &&
      `${framework.name}${backend ? ` on ${backend}` : ""}${providers || hasSessions(framework.name) ? "" : framework.onGpu ? " (GPU)" : " (CPU)"}`,
    cores && `${busyThreads ? `${plural(busyThreads, "busy thread")} on ` : ""}${formatCores(cores)}`,
    gpus[0] && `${gpus.length > 1 ? `${gpus.length} × ` : ""}${gpus[0].name}`,
  ].filter((each) => typeof each === "string");
}

/** Percentiles cannot be added up, so they are those of the thread that served most. */
export function describeRequests({ processes }: Report): string[] {
  const all = processes.flatMap(({ requests }) => requests).sort((a, b) => b.count - a.count);
  const sumOf = (key: "count" | "failed") => formatCount(all.reduce((sum, each) => sum + each[key], 0));
  const [most] = all;
  if (!most) return [];
  const times = `p50 ${formatSeconds(most.p50Seconds)}, p99 ${formatSeconds(most.p99Seconds)}`;
  return [
    `Requests ${sumOf("count")}`,
    `Failed ${sumOf("failed")}`,
    all.length > 1 ? `${times} in the busiest thread` : times,
  ];
}

/** For each of the language models that worked most, the figures that are known. */
export function describeGenerations({ processes }: Report): string[][] {
  const all = processes.flatMap(({ generations }) => generations).filter(({ count }) => count > 0);
  const secondsOf = (each: (typeof all)[number]) => each.prefillSeconds + each.decodeSeconds;
  const known = (figure: Figure, format: (value: number) => string, textOf: (shown: string) => string) =>
    figure.value !== null && textOf(formatFigure(figure, format));
  return groupBy(
    all.sort((a, b) => secondsOf(b) - secondsOf(a)),
    ({ model }) => model,
  )
    .slice(0, MAX_TOLD_MODELS)
    .flatMap((copies) => {
      const most = copies[0] as (typeof all)[number];
      const sumOf = (key: "count" | `${"prompt" | "repeated" | "output"}Tokens`) =>
        copies.reduce((sum, each) => sum + each[key], 0);
      const [{ firstToken, queue, layers, gpuLayers }, repeated] = [most, sumOf("repeatedTokens")];
      const counts = [
        `${most.model}: ${plural(sumOf("count"), firstToken ? "generation" : "input")}`,
        `Tokens ${formatCount(sumOf("promptTokens"))} in${repeated ? ` (${formatCount(repeated)} repeated)` : ""}${firstToken ? `, ${formatCount(sumOf("outputTokens"))} out` : ""}`,
        gpuLayers && `${gpuLayers} of ${layers} layers on the GPU`,
      ];
      const speeds = [
        copies.length > 1 && `In the busiest of ${copies.length} processes`,
        firstToken &&
          `First token p50 ${formatSeconds(firstToken.p50Seconds)}, p99 ${formatSeconds(firstToken.p99Seconds)}`,
        firstToken &&
          queue &&
          queue.p50Seconds > firstToken.p50Seconds / 2 &&
          `Queue p50 ${formatSeconds(queue.p50Seconds)}`,
        known(most.prefillTokensPerSecond, formatRate, (rate) => `Prefill ${rate}/s`),
        known(most.decodeTokensPerSecond, formatRate, (rate) => `Decode ${rate}/s`),
        known(most.bandwidthShare, percent, (share) => `${share} of the card's bandwidth`),
        known(most.joulesPerToken, formatJoules, (joules) => `${joules} a token`),
      ];
      return [counts, speeds].map((line) => line.filter((each) => typeof each === "string"));
    });
}

/** Null where the heap was not read. */
export function describeMemory({ hostMemoryByKind, hotspots, models }: ProcessReport): string | null {
  const hasWorkers = [...(hotspots ?? []), ...models].some(({ thread }) => thread > 0);
  const parts = Object.entries(hostMemoryByKind ?? {})
    .filter(([, bytes]) => bytes > 0)
    .map(([kind, bytes]) => `${KIND_TITLES[kind as keyof MemoryKinds]} ${formatBytes(bytes)}`);
  const ofWorkers = hasWorkers ? " What worker threads hold is mostly in the native rest." : "";
  return parts.length > 0 ? `Host memory at its peak: ${parts.join(", ")}.${ofWorkers}` : null;
}

export function headline({
  totals,
  durationSeconds,
}: Report): { title: string; statistic: string; figure: Figure; format(value: number): string }[] {
  return [
    { title: "Duration", statistic: "total", figure: measured(durationSeconds), format: formatSeconds },
    { title: "CPU", statistic: "mean", figure: totals.cpuMeanPercent, format: formatPercent },
    { title: "Host memory", statistic: "peak", figure: totals.hostMemoryPeakBytes, format: formatBytes },
    { title: "Tensors", statistic: "peak", figure: totals.tensorPeakBytes, format: formatBytes },
    { title: "GPU utilization", statistic: "mean", figure: totals.utilizationMeanPercent, format: formatPercent },
    { title: "GPU memory", statistic: "peak", figure: totals.cardMemoryPeakBytes, format: formatBytes },
    { title: "Energy", statistic: "total", figure: totals.energyJoules, format: formatJoules },
  ];
}

export const describeProcessState = ({ state, failure }: ProcessReport) =>
  describeState({ state, exit: failure, findings: [] });

/** Null without sampled stacks. */
export function describeSampled({ sampledSeconds, durationSeconds }: ProcessReport): string | null {
  if (!sampledSeconds) return null;
  const total = Object.values(sampledSeconds).reduce((sum, seconds) => sum + seconds, 0);
  const { user, library, native, garbageCollection, elsewhere, idle, other } = sampledSeconds;
  const parts = {
    "your code": user,
    libraries: library,
    "native calls": native,
    "garbage collection": garbageCollection,
    "waiting for other threads or processes": elsewhere,
    idle,
    other,
  };
  const shares = Object.entries(parts).map(([name, seconds]) => `${name} ${Math.round((100 * seconds) / total)}%`);
  const threads = total > 1.05 * durationSeconds ? ", in several threads" : "";
  return `Of ${formatSeconds(total)} of sampled stacks${threads}: ${shares.join(", ")}.`;
}

/** On one line, with quotes where a word has spaces. */
export const commandOf = ({ command }: Report) =>
  command.map((word) => (/\s/.test(word) ? `'${word.trim().replace(/\s+/g, " ")}'` : word)).join(" ");
