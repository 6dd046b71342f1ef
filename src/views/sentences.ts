// The report's headline figures and sentences, worded once for the terminal and the page.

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
import { signalOf } from "../reader/checks/ending.js";
import type { Finding } from "../reader/checks/finding.js";
import type { Where } from "../reader/checks/locate.js";
import { KIND_TITLES, type MemoryKinds } from "../reader/model/host-memory.js";
import { UNREAD_TICK_SECONDS } from "../reader/model/traffic.js";
import type { ProcessReport } from "../reader/process-report.js";
import type { Report } from "../reader/report.js";
import { mainProcessOf } from "./shown-budget.js";

const MAX_TOLD_MODELS = 3;

export const hasEndedBadly = ({ findings }: Pick<Report, "findings">) =>
  /^(failed|outOfMemory)$/.test(findings[0]?.kind ?? "");

function describeExit(state: Report["state"], exit: Report["exit"]): string {
  if (exit?.signal) return `killed by ${exit.signal}`;
  if (exit?.code) return `failed with exit code ${exit.code}`;
  return { finished: "finished", running: "still running", killed: "cut short" }[state];
}

export function describeState(report: Report): string {
  const { state, exit, leftRunning } = report;
  if (hasEndedBadly(report)) return state === "finished" && !exit ? "failed" : describeExit(state, exit);
  if (leftRunning.length > 0) return "left a daemon behind";
  if (signalOf(exit)) return `stopped by ${signalOf(exit)}`;
  // A server that ends well takes its workers with it.
  return exit && state === "killed" && report.requests ? "finished" : describeExit(state, exit);
}

/** The state that `describeState` gives is no cause for concern. */
export const isStateGood = (report: Report) => /^(finished|stopped by|still running)/.test(describeState(report));

export function describeWhen({ startSeconds, endSeconds, firstStep, lastStep }: Where): string {
  const [start, end] = [formatClock(startSeconds, 1, endSeconds), formatClock(endSeconds)];
  const steps = firstStep === null || lastStep === null ? "" : `, ${formatSteps(firstStep, lastStep)}`;
  return `${start === end ? `At ${start}` : `From ${start} to ${end}`}${steps}.`;
}

/** The heading that explains a kind of finding, in the manual that is installed with the package. */
export const manualOf = (kind: Finding["kind"]) => `tensorglass/docs/findings.md#${kind.toLowerCase()}`;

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

/** Where the requests of several threads cannot be merged, `most` are those of the one that served most. */
export function requestTotalsOf({ requests, processes }: Report) {
  const all = requests ? [requests] : processes.flatMap((each) => each.requests).sort((a, b) => b.count - a.count);
  const sumOf = (key: "count" | "failed" | "cancelled") => all.reduce((sum, each) => sum + (each[key] ?? 0), 0);
  const [most] = all;
  const waits = most?.waits;
  // The times leave out the wait to be read, which clients feel too.
  const isLong =
    most && waits && waits.seconds / waits.count > Math.max(UNREAD_TICK_SECONDS, most.seconds / most.count / 4);
  return (
    most && {
      most,
      unread: isLong ? waits : null,
      isOfOneThread: all.length > 1,
      count: sumOf("count"),
      failed: sumOf("failed"),
      cancelled: sumOf("cancelled"),
    }
  );
}

export function describeRequests(report: Report): string[] {
  const totals = requestTotalsOf(report);
  if (!totals) return [];
  const { most, count, failed, cancelled, unread } = totals;
  const workers = report.processes.filter((each) => each.requests.length > 0).length;
  const times = `p50 ${formatSeconds(most.p50Seconds)}, p99 ${formatSeconds(most.p99Seconds)}`;
  const firstByte = report.requests?.firstByte;
  return [
    `Requests ${formatCount(count)}${workers > 1 ? ` in ${workers} processes` : ""}`,
    `Failed ${formatCount(failed)}`,
    cancelled > 0 && `Cancelled ${formatCount(cancelled)}`,
    totals.isOfOneThread ? `${times} in the busiest thread` : times,
    unread &&
      `Before that, waiting to be read p50 ~${formatSeconds(unread.p50Seconds)}, p99 ~${formatSeconds(unread.p99Seconds)}`,
    firstByte && `First byte of streams p50 ${formatSeconds(firstByte.p50Seconds)}`,
  ].filter((each) => typeof each === "string");
}

/** The one that worked most comes first. */
export const busiestGenerationsOf = ({ generations }: Report) =>
  generations
    .filter(({ count }) => count > 0)
    .sort((a, b) => b.prefillSeconds + b.decodeSeconds - a.prefillSeconds - a.decodeSeconds);

/** For each of the language models that worked most, the figures that are known. */
export function describeGenerations(report: Report): string[][] {
  const known = (figure: Figure, format: (value: number) => string, textOf: (shown: string) => string) =>
    figure.value !== null && textOf(formatFigure(figure, format));
  return busiestGenerationsOf(report)
    .slice(0, MAX_TOLD_MODELS)
    .flatMap((most) => {
      const { firstToken, queue, layers, gpuLayers, repeatedTokens } = most;
      const counts = [
        `${most.model}: ${plural(most.count, firstToken ? "generation" : "input")}`,
        `Tokens ${formatCount(most.promptTokens)} in${repeatedTokens ? ` (${formatCount(repeatedTokens)} repeated)` : ""}${firstToken ? `, ${formatCount(most.outputTokens)} out` : ""}`,
        gpuLayers && `${gpuLayers} of ${layers} layers on the GPU`,
      ];
      const speeds = [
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

export const describeProcessState = ({ state, failure }: ProcessReport) => describeExit(state, failure);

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
