// The finding that the job did not end well, and why.

import { formatShortSite, formatSite } from "../../base/sources/site.js";
import { formatBytes, formatCount, formatSeconds, formatShape, plural, sentences } from "../../base/units.js";
import type { FieldsOf, RecordedPlace } from "../../format/records.js";
import { budgetOf } from "../budget/time-budget.js";
import { KIND_TITLES, type MemoryKinds, splitMemory } from "../model/host-memory.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { fillingsOf } from "./card-filling.js";
import type { Check, Finding } from "./finding.js";
import { LIMIT_TITLES } from "./host-leak.js";
import { adviceOnContext, describeLanguageHolders, refusedByLibrary } from "./language-memory.js";
import { describeRetainer } from "./leak-text.js";

type Cause = Omit<Finding, "cost">;

interface Death {
  model: RunModel;
  /** Null where no process but the launcher was profiled, or none of them died. */
  process: ProcessModel | null;
  exit: FieldsOf<"exit"> | null;
  /** Also where a shell or npm has made an exit code of it. */
  signal: string | null;
  /** A sentence on the section and the step, or nothing. */
  where: string;
}

// V8 gives up once collections leave 80% of the limit and take most of the time.
const FULL_HEAP = 0.78;
const MAX_NAMED = 3;
const RELATED_SECONDS = 60;
// A killed process's file ends this long before it did.
const LOST_SECONDS = 0.5;
const SIGNALS_BY_CODE: Record<number, string> = {
  130: "SIGINT",
  134: "SIGABRT",
  137: "SIGKILL",
  139: "SIGSEGV",
  143: "SIGTERM",
};
const CRASHES = /^SIG(SEGV|BUS|ILL|FPE|ABRT|TRAP)$/;
const RELATIONS = { in: "It was in", inOrAfter: "It was in, or had just left,", lastSeenIn: "It was last seen in" };

const quoted = (message: string) => message.replace(/\.?$/, ".");

function describePlace(place: RecordedPlace | null | undefined): string {
  if (!place) return "";
  const { path, relation, repeat, step } = place;
  const isInStep = repeat && `${path}/`.startsWith(`${repeat.path}/`);
  const ofSteps = repeat && `${isInStep ? "in" : "after"} repeat ${formatCount(repeat.count)} of "${repeat.path}"`;
  if (!path && !repeat && step === undefined) return "";
  const section = path === null ? "It was in no section" : `${RELATIONS[relation]} "${path}"`;
  return sentences(
    `${[section, ofSteps].filter(Boolean).join(", ")}.`,
    step !== undefined && step !== repeat?.count && `The last step that it logged was ${step}.`,
  );
}

function describeHolders(process: ProcessModel | undefined): string {
  const values = process?.samples.lastMemory;
  if (!values?.[0]) return "";
  const kinds = splitMemory(values, process?.framework ?? null);
  const parts = Object.entries(kinds ?? {})
    .filter(([, bytes]) => bytes >= 0.02 * (values[0] as number))
    .sort(([, a], [, b]) => b - a)
    .map(([kind, bytes]) => `${KIND_TITLES[kind as keyof MemoryKinds]} ${formatBytes(bytes)}`);
  return `When last read, it held ${formatBytes(values[0])}${kinds ? `: ${parts.join(", ")}` : ""}.`;
}

function describeHostLimit(process: ProcessModel | undefined): string {
  const limits = process?.limitsOf(0);
  if (!limits) return "";
  const [of, bytes] = limits.cgroupBytes
    ? (["cgroup", limits.cgroupBytes] as const)
    : (["machine", limits.machineBytes] as const);
  return `${LIMIT_TITLES[of].replace(/^t/, "T")} is ${formatBytes(bytes)}.`;
}

const LESS_MEMORY =
  "Mend a leak first, if one is reported. Otherwise hold less at once: smaller batches, and data read as it is needed.";

function failedAllocation({ process }: Death): Cause | null {
  const failed = process?.totals.allocationFailure;
  const error = process?.failure?.message;
  if (!process || !failed || process.end - failed.seconds > RELATED_SECONDS) return null;
  // The job may have caught it, and died of something else.
  if (error ? !error.includes(failed.message.slice(0, 60)) : process.state === "killed") return null;
  const { requestedBytes, site, place, count, bytes, groups } = failed;
  const { allocator, framework } = process;
  const memory = framework?.onGpu ? "The GPU" : allocator ? "TensorFlow's allocator" : "The host";
  const largest = groups
    .slice(0, 3)
    .map(
      ({ count, dtype, shape, bytes, sites: [from] }) =>
        `${formatCount(count)} × ${dtype}${formatShape(shape)} (${formatBytes(bytes)}${from ? `, from ${formatShortSite(from)}` : ""})`,
    );
  return {
    kind: "outOfMemory",
    title: `${memory} ran out of memory for a tensor${site ? ` at ${formatShortSite(site)}` : ""}`,
    evidence: sentences(
      requestedBytes === null
        ? quoted(failed.message)
        : `TensorFlow could not allocate ${formatBytes(requestedBytes)}${site ? ` at ${formatSite(site)}` : ""}.`,
      allocator
        ? `Its allocator may take ${formatBytes(allocator.limitBytes)}.`
        : !framework?.onGpu && describeHostLimit(process),
      `Alive at that moment: ${plural(count, "tensor")}, ${formatBytes(bytes)}${largest.length > 0 ? `; the largest groups were ${largest.join(", ")}` : ""}.`,
      describePlace(place),
    ),
    advice:
      (requestedBytes ?? 0) > bytes
        ? "This one tensor is larger than all the others together. Check its shape, for a broadcast that you did not mean, or lower the batch size."
        : LESS_MEMORY,
    subject: { seconds: failed.seconds, section: place.path, shownIn: "tensor-memory" },
  };
}

function fullHeap({ process, signal, exit, where }: Death): Cause | null {
  const [heap, limit] = [process?.lastHeap, process?.limitsOf(0)?.heapBytes];
  if (process?.state !== "killed" || !heap || !limit || (exit && signal !== "SIGABRT")) return null;
  if (!heap.wasLastResort && heap.keptBytes < FULL_HEAP * limit) return null;
  const retainer = process.collections.find(({ thread }) => thread === 0)?.collections.retained.heap;
  return {
    kind: "outOfMemory",
    title: `The JS heap ${exit ? "ran" : "seems to have run"} out of memory`,
    evidence: sentences(
      `The last full collection left ${formatBytes(heap.keptBytes)}, and V8's limit is ${formatBytes(limit)}.`,
      retainer && describeRetainer(retainer),
      where,
    ),
    advice:
      "Mend a leak first, if one is reported. Otherwise keep data in typed arrays, which lie outside the heap, or raise the limit with node --max-old-space-size=MB.",
  };
}

function fullHost({ model, process, signal, exit, where }: Death): Cause | null {
  const subject = process ?? model.processes[0];
  const error = process?.failure?.message;
  const isRefused = error?.includes("Array buffer allocation failed");
  if (!isRefused && !(signal === "SIGKILL" && exit?.memoryKills)) return null;
  const site = process?.failure?.site;
  const cause = isRefused
    ? `${error}${site ? `, at ${formatSite(site)}` : ""}.`
    : "The job died of SIGKILL, just as the kernel killed a process of its cgroup for lack of memory.";
  return {
    kind: "outOfMemory",
    title: `The ${!isRefused && subject?.limitsOf(0)?.cgroupBytes ? "cgroup" : "host"} ran out of memory`,
    evidence: sentences(
      cause,
      describeHostLimit(subject),
      describeHolders(subject),
      describeLanguageHolders(process),
      where,
    ),
    advice: adviceOnContext(process) ?? LESS_MEMORY,
  };
}

/** By the samples alone, so for a job in any language. */
function fullCard({ model, process, signal, where }: Death): Cause | null {
  const [filling] = signal && !CRASHES.test(signal) ? [] : fillingsOf(model);
  const { message, site } = process?.failure ?? {};
  // A framework's cache may fill a card, and the job die of something else.
  if (!filling || (message && !/memory|VRAM|alloc|OOM/i.test(message))) return null;
  const { card, start, end, fromBytes, toBytes, isSteady } = filling;
  return {
    kind: "outOfMemory",
    title: `The GPU filled up, and the job died${site ? ` at ${formatShortSite(site)}` : ""}`,
    evidence: sentences(
      `Memory on ${card.gpu.name} rose${isSteady ? " steadily" : ""} from ${formatBytes(fromBytes)} to ${formatBytes(toBytes)} of its ${formatBytes(card.gpu.totalBytes as number)} in ${formatSeconds(end - start)}, just before the job's end.`,
      message && quoted(message),
      describeLanguageHolders(process),
      where,
    ),
    advice: isSteady
      ? "A steady rise is a leak, which a smaller batch only puts off. Look for what each step or request keeps on the GPU: results in a list, or contexts and sessions that are never freed."
      : "Hold less on the GPU at once: a smaller batch, a shorter context or a smaller model. The job's own output should say what it asked for.",
    subject: { process: filling.process, seconds: null, during: { start, end }, shownIn: "gpu-memory" },
    hasRise: true,
  };
}

export const isWorkersHeapFull = (message: string) =>
  message.includes("Worker terminated due to reaching memory limit");

function uncaughtError({ model, process, where }: Death): Cause | null {
  const { message, site } = process?.failure ?? {};
  if (!message) return null;
  const isOneOfSeveral = process?.header.worker !== undefined && model.ranks.length > 1;
  const isWorkersHeap = isWorkersHeapFull(message);
  return {
    kind: isWorkersHeap ? "outOfMemory" : "failed",
    title: isWorkersHeap
      ? "A worker's JS heap ran out of memory"
      : `${isOneOfSeveral ? "A worker" : "The job"} died of an uncaught error${site ? ` at ${formatShortSite(site)}` : ""}`,
    evidence: sentences(quoted(message), site && `It came from ${formatSite(site)}.`, where),
    advice: isWorkersHeap
      ? `${LESS_MEMORY} The Worker's resourceLimits set its limit.`
      : "Mend the cause, or catch the error. The job's standard error has its stack.",
  };
}

function otherEnd({ model, process, exit, signal, where }: Death): Cause {
  const code = exit?.code ?? process?.failure?.code;
  const after = `after ${formatSeconds((exit ? model.seconds : process?.end) ?? model.seconds)}`;
  const kills = exit?.memoryKills ? "Just before, the kernel killed a process of its cgroup for lack of memory." : "";
  const failed = (title: string, evidence: string, advice: string): Cause => ({
    kind: "failed",
    title,
    evidence: sentences(evidence, kills, where),
    advice,
  });
  if (!signal && code) {
    const site = process?.failure?.site;
    const evidence = sentences(
      `It ended with that code ${after}.`,
      site && `An error had just come out of the call at ${formatSite(site)}.`,
    );
    return failed(`The job failed with exit code ${code}`, evidence, "The job's own output should say why.");
  }
  if (!signal) {
    const advice = model.processes.some(({ isLauncher }) => isLauncher)
      ? "tensorglass run was ended with it, as by a SIGKILL to all its processes or by the loss of the machine; or the disk was full."
      : "A signal, a crash or a full disk does this. Under tensorglass run, the report names the signal.";
    return failed("The job was cut short", `Its record stops ${after}, with no orderly end.`, advice);
  }
  const how = exit?.signal
    ? `It died of ${signal} ${after}.`
    : `It ended ${after} with exit code ${code}, which is how a shell reports ${signal}.`;
  if (CRASHES.test(signal)) {
    const advice =
      "That comes from native code: Node, an addon or a driver. Read the end of the job's standard error, or open a core dump in gdb.";
    return failed(`The job crashed with ${signal}`, how, advice);
  }
  if (signal !== "SIGKILL")
    return failed(
      `The job was stopped by ${signal}`,
      how,
      "If you did not stop it, look at the time limit of its scheduler, or at a terminal that closed.",
    );
  const memory =
    exit?.memoryKills === 0
      ? "The kernel killed nothing in its cgroup for lack of memory."
      : "Whether memory ran out is not known.";
  return failed(
    "The job was killed by SIGKILL",
    sentences(how, memory, describeHolders(process ?? model.processes[0])),
    "Look for who sent it: a scheduler's limit, a container's stop, or a daemon such as earlyoom.",
  );
}

/** Of the ranks that went down together, the first took the others with it. */
function firstToDie(dead: ProcessModel[]): ProcessModel | null {
  const endOf = ({ end, state, failure }: ProcessModel) => end + (state === "killed" && !failure ? LOST_SECONDS : 0);
  const last = dead.reduce((latest, process) => Math.max(latest, endOf(process)), 0);
  return (
    dead.filter((process) => endOf(process) > last - RELATED_SECONDS).sort((a, b) => endOf(a) - endOf(b))[0] ?? null
  );
}

export const signalOf = (exit: Pick<FieldsOf<"exit">, "code" | "signal"> | null) =>
  exit?.signal ?? SIGNALS_BY_CODE[exit?.code ?? 0] ?? null;

const serves = (process: ProcessModel) => budgetOf(process).of === "requests";

/** A server has no end of its own, and these signals are how one is asked to stop. */
const isServersStop = ({ ranks }: RunModel, exit: FieldsOf<"exit"> | null) =>
  /^SIG(TERM|INT)$/.test(signalOf(exit) ?? "") && ranks.some(serves);

function badEndOf(model: RunModel): Finding[] {
  const exits = model.processes.flatMap(({ totals }) => totals.exit ?? []);
  const exit = exits.find(({ code }) => code !== 0) ?? exits[0] ?? null;
  const launchers = model.processes.filter(({ isLauncher }) => isLauncher);
  // A job that ends well, or goes on, may have stopped its own workers.
  const isWell =
    exit?.code === 0 || isServersStop(model, exit) || (!exit && launchers.some(({ state }) => state === "running"));
  const dead = model.ranks.filter(
    ({ failure, state }) => failure?.message || (!isWell && (failure || state === "killed")),
  );
  const process = firstToDie(dead);
  if (!process && (isWell || (!exit && launchers.every(({ state }) => state !== "killed")))) return [];

  const death: Death = { model, process, exit, signal: signalOf(exit), where: describePlace(process?.lastPlace) };
  const cause =
    failedAllocation(death) ??
    refusedByLibrary(process, death.where) ??
    fullHeap(death) ??
    fullHost(death) ??
    fullCard(death) ??
    uncaughtError(death) ??
    otherEnd(death);
  const others = dead.length > 1 ? `, the first of ${dead.length} to die` : "";
  const evidence = sentences(
    cause.evidence,
    process && model.ranks.length > 1 && `This is ${process.label}${others}.`,
    exit?.code === 0 && "The command as a whole ended with exit code 0.",
  );
  const { end, lastPlace } = process ?? (model.processes[0] as ProcessModel);
  const subject = { process, seconds: end, step: lastPlace?.step, section: lastPlace?.path, ...cause.subject };
  return [{ ...cause, cost: 1, evidence, subject }];
}

function describeLeftRunning(left: FieldsOf<"leftRunning">["processes"]): string {
  const named = left.slice(0, MAX_NAMED).map(({ pid, program }) => `${program} (pid ${pid})`);
  const more = left.length > named.length ? ` and ${left.length - named.length} more` : "";
  return `The command has ended, but it left a daemon behind, and the watch ended with the command: ${named.join(", ")}${more}. If that is the job, keep it in the foreground. For pm2, use pm2-runtime start in place of pm2 start.`;
}

/** Past its size limit, a process may have lived this long after its last record. */
export const longestSilenceOf = ({ totals }: ProcessModel) =>
  Math.max(0, ...totals.files.map(({ sizeLimit }) => sizeLimit?.nextSeconds ?? 0));

/** A job that ends well may have killed one of its processes, whose record then lacks its end. */
function unjudgedEnd({ processes, ranks }: RunModel): string[] {
  const left = processes.flatMap(({ totals }) => totals.leftRunning);
  if (left.length > 0) return [describeLeftRunning(left)];
  if (processes.some(({ state }) => state === "running")) return ["The job is still running."];
  const hasLostNothing = (process: ProcessModel) =>
    serves(process) && process.totals.files.every(({ isClosed, isRecovered }) => isClosed || isRecovered);
  const cut = ranks.find((process) => process.state === "killed" && !hasLostNothing(process));
  const silent = cut ? longestSilenceOf(cut) : 0;
  const lost = silent > 0 ? `up to ${formatSeconds(silent)} at its end` : "its last half second";
  return cut
    ? [`${cut.label} was cut short, so ${lost} is missing.`.replace(/^./, (first) => first.toUpperCase())]
    : [];
}

export const failed: Check = {
  whenClear: "The job ended well.",
  applies: (model) => badEndOf(model).length === 0,
  find: (model) => badEndOf(model).filter(({ kind }) => kind === "failed"),
  doubts: (model) => (badEndOf(model).length > 0 ? [] : unjudgedEnd(model)),
};

export const outOfMemory: Check = {
  whenClear: "The job did not end for lack of memory.",
  applies: (model) => badEndOf(model).length + unjudgedEnd(model).length === 0,
  find: (model) => badEndOf(model).filter(({ kind }) => kind === "outOfMemory"),
};
