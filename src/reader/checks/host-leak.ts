// The finding that memory outside tensors keeps growing.

import { formatShortSite } from "../../base/sources/site.js";
import { formatBytes, formatSeconds, sentences } from "../../base/units.js";
import type { ProcessModel } from "../model/process-model.js";
import { type ProcessUsage, RESIDENT } from "../model/usage-history.js";
import { always, type Check, type Finding, LEAK_COST, worstOf } from "./finding.js";
import type { HostLeak } from "./host-growth-verdict.js";
import { describeRetainer } from "./leak-text.js";
import { unjudgedGrowthOf, unjudgedRise } from "./unjudged-growth.js";

const KINDS: Record<HostLeak["kind"], { subject: string; advice: string }> = {
  heap: {
    subject: "The JS heap",
    advice: "Something keeps these objects: a list, a Map, a cache or a listener. Drop them, or keep only the latest.",
  },
  arrayBuffers: {
    subject: "Memory in array buffers",
    advice:
      "Something keeps typed arrays or Buffers, which disposing of a tensor does not free. Drop them, or keep only the numbers that you need.",
  },
  native: {
    subject: "Native memory",
    advice:
      "It is neither JavaScript's nor in tensors. Look for an addon's objects that need close() or dispose(). If there are none, malloc may be fragmenting: try MALLOC_ARENA_MAX=2.",
  },
  resident: {
    subject: "Host memory",
    advice:
      "Look for what each step keeps, such as a list of results. If the job was only loading its data, this is no leak.",
  },
};

const IN_NODE = " In Node, a GpuProfiler in the job tells the kind and the line.";

export const LIMIT_TITLES = { heap: "V8's heap limit", cgroup: "the cgroup's limit", machine: "the machine's memory" };

function placeOf({ retainer, section }: HostLeak): string {
  if (!retainer) return section ? ` in "${section}"` : "";
  const [line, other] = retainer.lines;
  const isOneLine = line !== undefined && other === undefined;
  if (isOneLine) return ` at ${formatShortSite({ ...retainer, line })}`;
  return ` ${line === undefined ? "during calls of" : "in"} ${retainer.name} (${formatShortSite(retainer)})`;
}

function describeGrowth({ bytesPerStep, bytesPerSecond, path, grownBytes, overSeconds, kind }: HostLeak): string {
  const bySecond = `${formatBytes(bytesPerSecond)} a second`;
  const rate = bytesPerStep === null ? bySecond : `${formatBytes(bytesPerStep)} with each "${path}" (${bySecond})`;
  const level = kind === "heap" || kind === "arrayBuffers" ? "What garbage collection leaves" : "Its lowest level";
  return `${level} grew by ${rate}: ${formatBytes(grownBytes)} in ${formatSeconds(overSeconds)}.`;
}

/** The process below a launcher that has most of the growth. */
function growingProcessOf({ totals, end }: ProcessModel, { overSeconds, grownBytes }: HostLeak): ProcessUsage | null {
  const riseOf = ({ series }: ProcessUsage) => {
    const from = Math.min(end, series.rows.at(-1)?.end ?? 0) - overSeconds;
    const levels = series.rows.filter((row) => row.end >= from).flatMap((row) => row.max(RESIDENT) ?? []);
    return Math.max(0, ...levels) - (levels[0] ?? 0);
  };
  const [most] = totals.usage.processes.sort((a, b) => riseOf(b) - riseOf(a));
  return most && riseOf(most) > grownBytes / 2 ? most : null;
}

/** `all` are the leaks of one kind in a process, each in a thread of its own. */
function findingOf(leak: HostLeak, all: HostLeak[], child: ProcessUsage | null): Finding {
  const inAll = formatBytes(all.reduce((sum, each) => sum + each.bytesPerSecond, 0));
  const { kind, limit, retainer, section, thread, overSeconds } = leak;
  const evidence = sentences(
    describeGrowth(leak),
    all.length > 1 && `It grows in ${all.length} threads, by ${inAll} a second in all.`,
    retainer
      ? describeRetainer(retainer)
      : (kind === "heap" || kind === "arrayBuffers") && "No one function of yours was seen to make most of it.",
    section && `Resident memory rises across "${section}".`,
    limit &&
      `At this rate it would reach ${LIMIT_TITLES[limit.of]} of ${formatBytes(limit.bytes)} within ${formatSeconds(limit.secondsLeft)}.`,
  );
  return {
    kind: "hostLeak",
    cost: Math.max(LEAK_COST, Math.min(0.9, overSeconds / (overSeconds + (limit?.secondsLeft ?? Infinity)))),
    title: `${KINDS[kind].subject}${thread ? ` of worker ${thread}` : child ? ` of ${child.program} (pid ${child.pid})` : ""} keeps growing${placeOf(leak)}`,
    evidence,
    advice: KINDS[kind].advice + (kind === "resident" && /^node/.test(child?.program ?? "node") ? IN_NODE : ""),
    subject: { section: leak.path },
    sequel: describeGrowth(leak).replace(/^Its lowest level/, "Host memory"),
    isNative: kind === "native" || kind === "resident",
  };
}

export const hostLeak: Check = {
  whenClear: "Host memory does not keep growing.",
  applies: always,
  find: (model) =>
    Object.keys(KINDS).flatMap((kind) =>
      worstOf(model, model.processes, (process) =>
        model
          .hostGrowthOf(process)
          .leaks.filter((leak) => leak.kind === kind)
          .map((leak, _, all) => findingOf(leak, all, growingProcessOf(process, leak))),
      ),
    ),
  doubts(model, found) {
    const ofGrowth = [
      ...unjudgedGrowthOf(model.ranks).map(({ remark }) => remark),
      ...model.processes.flatMap((process) => model.hostGrowthOf(process).remark ?? []).slice(0, 1),
    ];
    const isExplained = found.some(({ kind }) => kind === "leak" || kind === "memoryJump");
    return isExplained || ofGrowth.length > 0 ? ofGrowth : unjudgedRise(model).slice(0, 1);
  },
};
