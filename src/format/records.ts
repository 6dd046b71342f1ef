// The header and each record type, defined once: the reader checks lines with these, and the writer takes their types.
// Code that records must use `import type`, so that a job never loads the schema library.

import * as v from "valibot";
import { GRADES, UNWAITED_LETTERS } from "../figures/grades.js";
import { COARSE_BUCKETS } from "../figures/histogram.js";
import { OPERATION_KINDS } from "../figures/kernel-profile.js";
import { MAX_GPUS } from "../figures/reading.js";
import { OTHER_OUTCOMES } from "../figures/route-totals.js";
import { amount, duration, figure, groupsOf, line, number, seconds, text, unreleased, whole } from "./field-schemas.js";
import { FORMAT_NAME, FORMAT_VERSION } from "./format.js";
import { LANGUAGE_RECORDS } from "./language-records.js";
import { FRAME_KINDS } from "./stacks/stack-tree.js";
import { SAMPLE_LAYOUT, SECTION_LAYOUT, type ValueNames } from "./value-layout.js";

const FIRST_GRADE_LETTERS = [...new Set([...UNWAITED_LETTERS, ...GRADES.map(([, , letter]) => letter)])].join("");

/** In place of `v.record`, which takes an array and does not check a key such as "constructor". Users choose these keys. */
const byName = <T>(schema: v.GenericSchema<T>) =>
  v.custom<Record<string, T>>(
    (value) =>
      typeof value === "object" &&
      value !== null &&
      !Array.isArray(value) &&
      Object.values(value).every((each) => v.is(schema, each)),
  );

const amounts = v.array(v.nullable(amount));
const valueNames = v.object({ host: v.array(text), gpu: v.array(text) });

/** The host's values, then those of each GPU. */
const values = ({ host, gpu }: ValueNames) =>
  v.pipe(
    amounts,
    v.minLength(host.length),
    v.maxLength(host.length + MAX_GPUS * gpu.length),
    v.check(({ length }) => (length - host.length) % gpu.length === 0),
  );

const framework = v.nullable(v.object({ name: text, backend: v.nullable(text), onGpu: v.boolean() }));
const site = v.object({ file: text, line: whole, count: number, leftBytes: v.optional(amount) });

/** Where a job was. `repeat` counts the training steps that had begun, and `step` is the last that was logged. */
const place = v.object({
  path: v.nullable(text),
  relation: v.picklist(["in", "inOrAfter", "lastSeenIn"]),
  repeat: v.optional(v.object({ path: text, count: whole })),
  step: v.optional(whole),
});

/** A function at its first line, or a read of a tensor, with the `lines` that can have allocated. */
const retainer = v.object({ ...line.entries, name: text, lines: v.array(whole), readBytes: v.optional(amount) });

const gpu = v.object({
  name: text,
  uuid: text,
  totalBytes: v.nullable(amount),
  driverVersion: text,
  mig: v.boolean(),
  /** The CUDA ordinal. */
  index: v.optional(v.nullable(whole)),
});

const gpuStatus = v.object({
  ...gpu.entries,
  energyJoules: figure,
  /** Why a sample's value is null, by its name. */
  gaps: byName(text),
  /** The processes on the card that were not this one or its descendants. */
  others: v.optional(v.array(v.object({ pid: number, peakBytes: amount, seconds: duration }))),
});

const leak = v.object({
  path: text,
  repeats: whole,
  /** Of the latest repeats, those in which it leaked. */
  leakingRepeats: v.optional(whole),
  grownBytes: number,
  bytesPerStep: number,
  tensorsPerStep: number,
  stepsLeft: figure,
  /** What the tensors belong to, where that is known. */
  holder: v.optional(v.nullable(text)),
  sites: v.array(site),
});

const tensorGroup = v.object({
  shape: v.array(whole),
  dtype: text,
  count: number,
  bytes: number,
  sites: v.array(site),
});

const op = v.object({
  kernel: v.nullable(text),
  layer: v.nullable(text),
  phase: text,
  calls: whole,
  seconds: duration,
  /** Until its calls returned, and on the GPU where that was traced. */
  hostSeconds: v.optional(duration),
  deviceSeconds: v.optional(v.nullable(duration)),
  flops: v.nullable(amount),
  outputBytes: amount,
  /** The execution provider that ran it, where the framework has several. */
  provider: v.optional(text),
});

/** The nodes of a model that ran on the CPU, though it asked for `provider`. The times are sums over `runs`. */
const fallback = v.object({
  model: text,
  provider: text,
  runs: whole,
  wallSeconds: duration,
  /** The slowest of `nodeCount`. */
  nodes: v.array(v.object({ name: text, kernel: text, seconds: duration })),
  nodeCount: whole,
  nodeSeconds: duration,
  copySeconds: duration,
  copyBytes: amount,
  copyReason: v.nullable(text),
});

const transfer = v.object({
  name: text,
  site: v.nullable(line),
  calls: whole,
  untracedCalls: v.optional(whole),
  bytes: amount,
  seconds: duration,
  spanSeconds: duration,
});

/** Places in the code that ran, and the stacks made of them: a stack's id, that of the stack that it extends, and its site's. */
const rawDefinitions = {
  sites: v.array(
    v.object({
      id: whole,
      name: text,
      script: text,
      line: whole,
      column: whole,
      of: v.optional(whole),
      isOwn: v.optional(v.boolean()),
    }),
  ),
  stacks: groupsOf(3),
};

const kernelSums = v.object({
  busySeconds: amount,
  idleSeconds: amount,
  shortGapSeconds: amount,
  launches: whole,
  kernelLaunches: whole,
  untimed: whole,
  graphKernels: v.optional(whole),
  allocatedPeakBytes: v.optional(amount),
  byKind: v.pipe(v.array(amount), v.minLength(3 * OPERATION_KINDS.length)),
});

/** The requests of a route, or the loads, runs or waits of a model. */
const calls = v.object({
  count: whole,
  failed: whole,
  seconds: amount,
  perSecond: v.nullable(amount),
  minSeconds: duration,
  p50Seconds: duration,
  p95Seconds: duration,
  p99Seconds: duration,
  maxSeconds: duration,
});

const requests = v.object({
  ...calls.entries,
  /** From when a request reached the kernel until Node read it. Null where that is not known. */
  waits: v.optional(v.nullable(calls)),
  /** `RouteFigures` explains these. Older runs lack them, and count a request that its client left as failed. */
  firstByte: v.optional(v.nullable(calls)),
  ...v.entriesFromList(OTHER_OUTCOMES, v.optional(whole)),
});

/** Durations: their sum, their extremes, and their counts in the coarse buckets of a `Histogram`. */
const times = v.pipe(
  v.object({ seconds: amount, minSeconds: duration, maxSeconds: duration, first: whole, counts: groupsOf(1) }),
  v.check(({ first, counts }) => first >= COARSE_BUCKETS.from && first + counts.length <= COARSE_BUCKETS.to),
);

const servedModel = v.object({
  name: text,
  framework: text,
  /** Those that were asked for. Null where its loading was not seen. */
  providers: v.nullable(v.array(text)),
  loads: v.nullable(calls),
  /** The native calls, each of which blocks the event loop. */
  runs: v.nullable(calls),
  /** From the job's call to the native one. */
  waits: v.nullable(calls),
  /** Of its runs in one turn of the event loop. */
  longestBlockSeconds: duration,
  inputs: v.array(v.object({ shapes: text, runs: whole })),
  /** The loads that began after it had run, with the line of the latest. */
  reloads: v.optional(v.object({ count: whole, seconds: amount, site: v.nullable(line) })),
  /** The most runs in a row whose inputs rose bit by bit to twice their size or more, with the elements of the first and the last. */
  growingInputs: v.optional(v.object({ runs: whole, from: amount, to: amount })),
  /** The first run whose inputs had the most elements, and the mean of all runs' elements. */
  largestInput: v.optional(
    v.object({ shapes: text, elements: amount, startSeconds: seconds, seconds: duration, meanElements: amount }),
  ),
  /** The threads that its session asked for. */
  threads: v.optional(whole),
});

const header = v.object({
  format: v.literal(FORMAT_NAME),
  version: v.literal(FORMAT_VERSION),
  /** A launcher watches the processes below it, and is no rank. */
  role: v.picklist(["process", "launcher"]),
  rank: whole,
  worldSize: v.nullable(whole),
  /** Random, so that a copy of the file is not counted twice. */
  id: text,
  host: text,
  pid: whole,
  command: v.array(text),
  /** The wall-clock time at which `t` is 0. */
  startUnixSeconds: v.pipe(amount, v.ltValue(1e11)),
  /** The same moment on a monotonic clock, which files of one host with the same `id` share. */
  clock: v.optional(v.object({ id: text, startSeconds: duration })),
  intervalSeconds: duration,
  gpus: v.array(gpu),
  gpuError: v.nullable(text),
  framework,
  node: text,
  /** Written by the profiler that `tensorglass run` puts into a Node process, and not by one of the job's own. */
  automatic: v.optional(v.boolean()),
  /** Node's id of the thread, where that is a worker. */
  thread: v.optional(whole),
  /** Its number as a worker of `node:cluster` or of pm2. */
  worker: v.optional(whole),
  /** The names of the values in `x` of a sample, and of a section. */
  sampleExtras: v.optional(valueNames),
  sectionExtras: v.optional(valueNames),
});

const sectionFields = {
  d: duration,
  path: whole,
  v: values(SECTION_LAYOUT.values),
  q: v.pipe(text, v.regex(new RegExp(`^[${FIRST_GRADE_LETTERS}]+$`))),
  x: v.optional(amounts),
  /** A letter for each value of `v`, then of `x`. */
  grades: v.optional(text),
};

/** Each record's fields beside `type` and `t`. Like `d`, `t` is in seconds on the process's monotonic clock. */
const RECORDS = {
  sample: v.object({ d: duration, v: values(SAMPLE_LAYOUT.values), x: v.optional(amounts) }),
  section: v.pipe(
    v.object({
      ...sectionFields,
      /** Where earlier repeats overlap it, what they have not counted: seconds, CPU percent, each GPU's joules. */
      uncounted: v.optional(v.pipe(v.array(number), v.minLength(2))),
    }),
    v.check((section) => section.q.length === section.v.length + 1),
  ),
  /** The sections of a path that ended in the `overSeconds` before `t`, taken as one. */
  totals: v.object({
    ...sectionFields,
    overSeconds: duration,
    minSeconds: duration,
    maxSeconds: duration,
    /** Pairs of a duration and how many had it. */
    counts: v.pipe(v.array(v.tuple([duration, v.pipe(whole, v.minValue(1))])), v.minLength(1)),
  }),
  /** The file passed its limit at `sinceSeconds`, and the next records come in `nextSeconds`. */
  sizeLimit: v.object({ limitBytes: amount, sinceSeconds: seconds, nextSeconds: duration }),
  path: v.object({ id: whole, parent: v.nullable(whole), name: text }),
  open: v.object({
    /** The path and the start of each. */
    sections: v.array(v.tuple([whole, seconds])),
  }),
  /** Names a route, or the loads or the runs of a model, for the `calls` that follow. */
  callee: v.object({
    id: whole,
    kind: v.picklist(["request", "firstByte", "load", "run"]),
    name: text,
    /** How all its requests ended. Without it, they were answered or they failed. */
    outcome: v.optional(v.picklist(OTHER_OUTCOMES)),
    framework: v.optional(text),
    providers: v.optional(v.nullable(v.array(text))),
  }),
  /** Of each call: its callee, its start, its length, how long it waited before that, and 1 where it failed. */
  calls: v.object({ rows: v.array(v.tuple([whole, seconds, duration, v.nullable(duration), whole])) }),
  /** Past the size limit: the calls that ended in the `overSeconds` before `t`, by their callee. */
  callSums: v.object({
    overSeconds: duration,
    rows: v.array(v.object({ callee: whole, failed: whole, times, waits: v.optional(times) })),
  }),
  /** The process died, and all that it had noted is in the lines before this one. */
  recovered: v.object({}),
  dropped: v.object({ sections: whole }),
  metrics: v.object({
    phase: text,
    step: v.optional(whole),
    values: byName(v.union([v.number(), v.picklist(["NaN", "Infinity", "-Infinity"])])),
  }),
  /** `found` settings give way to those of the option `config`. */
  config: v.object({ values: byName(v.union([v.number(), text, v.boolean()])), found: v.boolean() }),
  census: v.object({
    label: v.nullable(text),
    count: whole,
    bytes: amount,
    growth: v.nullable(v.array(tensorGroup)),
  }),
  ops: v.object({
    path: text,
    timing: text,
    rows: v.array(op),
    wallSeconds: v.optional(duration),
    transfers: v.optional(v.array(transfer)),
    /** Of the model whose ops these are. */
    parameters: v.optional(whole),
    fallback: v.optional(fallback),
  }),
  /** Whether the runtime holds a profile of this model that a kill would lose. */
  opsPending: v.object({ label: text, isPending: v.boolean() }),
  /** The `d` seconds before `t`. */
  sampled: v.object({
    d: duration,
    ...rawDefinitions,
    /** Pairs of a stack's id and its milliseconds. */
    times: v.array(v.object({ path: v.nullable(text), ms: groupsOf(2) })),
    /** A late stack's id, that of a stack that V8's own profiler saw just before it, and how often. */
    origins: v.array(v.object({ path: v.nullable(text), samples: groupsOf(3) })),
  }),
  /** Where the sites of `sampled` records lie in the sources. */
  sources: v.object({
    sites: v.array(v.object({ id: whole, ...line.entries, kind: v.picklist([...FRAME_KINDS, "own"]) })),
  }),
  /** Sampled stacks with their sources, which older runs have in place of the last two. */
  stacks: v.object({
    d: duration,
    /** How long before the record the piece ended. */
    ageSeconds: v.optional(duration),
    frames: v.array(v.object({ id: whole, name: text, file: text, line: whole, kind: v.picklist(FRAME_KINDS) })),
    /** Of each new stack: its id, that of the stack that it extends, and the frame's. */
    stacks: groupsOf(3),
    /** Pairs of a stack's id and its milliseconds. */
    times: v.array(v.object({ path: v.nullable(text), ms: groupsOf(2) })),
    /** A frame's id, a line, and its samples. */
    lines: groupsOf(3),
  }),
  /** Running totals: the thread's time on a core and waiting for one, and the clock ticks of all the machine's cores. */
  load: v.object({
    cpuSeconds: amount,
    queuedSeconds: amount,
    machineTicks: amount,
    machineIdleTicks: amount,
    /** The tensors that the thread has made with data of their own. */
    tensors: v.optional(amount),
    tensorBytes: v.optional(amount),
  }),
  /** The job's processes. `threads` has the id of each that ran in the `d` seconds before `t`, and its milliseconds on a core and waiting for one. */
  usage: v.object({
    d: duration,
    processes: v.array(
      v.object({ pid: whole, program: text, residentBytes: amount, cores: amount, threads: groupsOf(3) }),
    ),
  }),
  /** The name of a kernel, or the path of a section that launched one. */
  kernelName: v.object({ id: whole, name: text }),
  /** Totals so far, which replace those before. */
  kernels: v.object({
    error: v.nullable(text),
    counts: v.object({ dropped: whole, lostBuffers: whole, unattributed: whole, misordered: whole, late: whole }),
    total: v.nullable(kernelSums),
    sections: v.array(v.object({ path: v.nullable(text), ...kernelSums.entries })),
    /** A name's id, its calls, and its seconds. */
    kernels: groupsOf(3),
    /** A position in `kernels`; 0 outside all sections, or else one more than the id of a path; calls; and seconds. */
    launchers: v.optional(groupsOf(4)),
    allocations: v.optional(v.object({ devices: v.array(whole), isWhole: v.boolean() })),
    sampled: v.optional(v.object({ paths: v.array(text), tracedSteps: whole, steps: whole, leftOut: v.array(text) })),
  }),
  /** Each row is a kind, a kernel's name or else bytes, the device, the stream, the start, the length, the launch, and the id of its path. */
  operations: v.object({ rows: v.array(v.pipe(v.array(v.nullable(number)), v.minLength(7))) }),
  /** Totals so far, which replace those before. `gap` says why a runtime that is loaded is not followed. */
  serving: v.object({
    models: v.array(servedModel),
    requests: v.nullable(
      v.object({
        ...requests.entries,
        joulesEach: figure,
        routes: v.array(v.object({ route: text, ...requests.entries })),
      }),
    ),
    leaks: v.array(unreleased),
    messageShare: v.optional(amount),
    /** The most that unfinished copies of model files held, and how many runs there had been when one was last seen. */
    fileCopies: v.optional(v.object({ bytes: amount, runs: whole })),
    gap: v.nullable(text),
  }),
  ...LANGUAGE_RECORDS,
  limits: v.object({
    heapBytes: v.nullable(amount),
    cgroupBytes: v.nullable(amount),
    machineBytes: amount,
    cores: v.optional(amount),
  }),
  /** What a full collection left. Older runs have it `ageSeconds` late, and without the tensors that are buffers. */
  collected: v.object({
    ageSeconds: v.optional(duration),
    heapBytes: amount,
    bufferBytes: v.nullable(amount),
    freedBytes: v.optional(amount),
  }),
  /** What a collection of the young generation left, which includes the old one's garbage. */
  scavenged: v.object({ heapBytes: amount }),
  /** The sampled objects that a full collection left. `bytes` has a stack's id, its bytes, and those of the record before. */
  survivors: v.object({ intervalBytes: amount, grownBytes: amount, bytes: groupsOf(3), ...rawDefinitions }),
  /** Who holds the growth of the heap, of array buffers, or of resident memory. */
  retained: v.object({
    heap: v.optional(retainer),
    buffers: v.optional(retainer),
    section: v.optional(text),
    /** The time of the `survivors` record that it was worked out from. */
    survivorsAt: v.optional(seconds),
  }),
  /** The process ends with `code`. `message` is that of an uncaught error. */
  failure: v.object({ code: number, message: v.nullable(text), site: v.nullable(line), place }),
  /** With the live tensors of that moment. */
  allocationFailure: v.object({
    message: text,
    requestedBytes: v.nullable(amount),
    site: v.nullable(line),
    place,
    count: whole,
    bytes: amount,
    groups: v.array(tensorGroup),
  }),
  /** Of the thread's workers that died of an error that the job listened for: how many so far, and the last. */
  workerErrors: v.object({ count: whole, message: v.nullable(text), site: v.nullable(line) }),
  note: v.object({ message: text }),
  /** From now on, outputs are checked for NaN. */
  guarded: v.object({}),
  finding: v.object({ kind: text, message: text }),
  status: v.object({
    framework,
    gpus: v.array(gpuStatus),
    gpuError: v.nullable(text),
    /** Why tensor bytes are only an upper bound. */
    tensorCaveat: v.nullable(text),
    leaks: v.array(leak),
    /** Of the live tensors. */
    tensorBytes: v.optional(amount),
    /** Why the peak of host memory is an estimate. */
    hostCaveat: v.optional(text),
    /** The most that any one descendant held which has ended. */
    endedChildPeakBytes: v.optional(amount),
    /** About the choice of card. */
    gpuAdvice: v.optional(text),
    /** The framework's own allocator, over the whole run. `gap` says why it cannot be read. */
    allocator: v.optional(
      v.object({ peakBytes: v.nullable(amount), limitBytes: v.nullable(amount), gap: v.nullable(text) }),
    ),
    /** The longest of the thread's reads and uploads so far. */
    transfers: v.optional(v.array(transfer)),
    /** Why some or all sampled time is given to no function. */
    stacksError: v.optional(text),
    /** The ids of the latest descendants. */
    descendants: v.optional(v.array(whole)),
  }),
  /** `memoryKills` counts the kernel's kills for lack of memory in the job's cgroup, in its last seconds. */
  exit: v.object({
    code: v.nullable(number),
    signal: v.nullable(text),
    memoryKills: v.optional(v.nullable(whole)),
    /** Those given to `run` that act inside the job. Older runs tell only of `--kernels`, by `wantedKernels`. */
    flags: v.optional(v.array(text)),
    wantedKernels: v.optional(v.boolean()),
  }),
  /** The job's processes that were still running when its command had ended. */
  leftRunning: v.object({ processes: v.array(v.object({ pid: whole, program: text })) }),
  stage: v.object({ stage: whole }),
  end: v.object({}),
};

export type RecordType = keyof typeof RECORDS;
export type FieldsOf<T extends RecordType> = v.InferInput<(typeof RECORDS)[T]>;
export type RecordOf<T extends RecordType> = { [Each in T]: { type: Each; t: number } & FieldsOf<Each> }[T];
export type RunRecord = RecordOf<RecordType>;

export type Header = v.InferInput<typeof header>;
export type Status = FieldsOf<"status">;
export type GpuStatus = v.InferInput<typeof gpuStatus>;
export type RecordedGpu = v.InferInput<typeof gpu>;
export type RecordedLeak = v.InferInput<typeof leak>;
export type RecordedServing = FieldsOf<"serving">;
export type RecordedModel = v.InferInput<typeof servedModel>;
export type RecordedTimes = v.InferInput<typeof times>;
export type RecordedUnreleased = v.InferInput<typeof unreleased>;
export type RecordedOp = v.InferInput<typeof op>;
export type RecordedFallback = v.InferInput<typeof fallback>;
export type RecordedTransfer = v.InferInput<typeof transfer>;
export type RecordedPlace = v.InferInput<typeof place>;
export type RecordedRetainer = v.InferInput<typeof retainer>;
export type RecordedSite = v.InferInput<typeof site>;

export const RECORD_TYPES = Object.keys(RECORDS) as RecordType[];

const SCHEMAS = new Map<string, v.GenericSchema>(Object.entries(RECORDS));

/** The value is only checked, never rebuilt, so fields from a later version stay in it. */
export function judgeRecord(value: unknown): "valid" | "unknown" | "damaged" {
  const { type, t } = (value ?? {}) as { type?: unknown; t?: unknown };
  if (typeof type !== "string") return "damaged";
  const schema = SCHEMAS.get(type);
  // "Section" or "section." is a slip in an editor, not a type from a later version.
  if (!schema) return SCHEMAS.has(type.normalize("NFKC").toLowerCase().replace(/\W/g, "")) ? "damaged" : "unknown";
  return v.is(seconds, t) && v.is(schema, value) ? "valid" : "damaged";
}

export const claimsToBeHeader = (value: unknown): value is { version?: unknown } =>
  (value as Header | null)?.format === FORMAT_NAME;

/** The first field that is wrong or missing, such as "gpus.0.name". Null for a valid header. */
export function damagedFieldOf(value: unknown): string | null {
  const { issues } = v.safeParse(header, value);
  return issues ? (v.getDotPath(issues[0]) ?? "format") : null;
}
