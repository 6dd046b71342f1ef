// The records after the header, and the checks that a parsed line must pass to be taken for one.

import type { FrameworkInfo } from "../adapters/framework.js";
import { numberFromJson } from "../base/exact-json.js";
import type { Figure } from "../figures/figure.js";
import {
  FORMAT_NAME,
  GRADE_LETTERS,
  type Header,
  type RecordedGpu,
  SAMPLE_GPU,
  SAMPLE_HOST,
  SECTION_GPU,
  SECTION_HOST,
} from "./format.js";

type Values = (number | null)[];

export interface RecordedSite {
  file: string;
  line: number;
  count: number;
}

export interface RecordedLeak {
  path: string;
  repeats: number;
  grownBytes: number;
  bytesPerStep: number;
  tensorsPerStep: number;
  stepsLeft: Figure;
  sites: RecordedSite[];
}

export interface RecordedGroup {
  shape: number[];
  dtype: string;
  count: number;
  bytes: number;
  sites: RecordedSite[];
}

export interface RecordedOp {
  kernel: string | null;
  layer: string | null;
  phase: string;
  calls: number;
  seconds: number;
  flops: number | null;
  outputBytes: number;
}

export interface GpuStatus extends RecordedGpu {
  energyJoules: Figure;
  /** Why a sample's value is null, by its name. */
  gaps: Record<string, string>;
}

export interface Status {
  framework: FrameworkInfo | null;
  gpus: GpuStatus[];
  gpuError: string | null;
  /** Why tensor bytes are only an upper bound. */
  tensorCaveat: string | null;
  leaks: RecordedLeak[];
}

/** `t` and `d` are in seconds, on the process's monotonic clock. */
export type RunRecord = { t: number } & (
  | { type: "sample"; d: number; v: Values }
  | { type: "section"; d: number; path: number; v: Values; q: string }
  | { type: "path"; id: number; parent: number | null; name: string }
  | { type: "open"; sections: [path: number, start: number][] }
  | { type: "dropped"; sections: number }
  | { type: "metrics"; phase: string; step?: number; values: Record<string, number | string> }
  | { type: "census"; label: string | null; count: number; bytes: number; growth: RecordedGroup[] | null }
  | { type: "ops"; path: string; timing: string; rows: RecordedOp[] }
  | { type: "finding"; kind: string; message: string }
  | ({ type: "status" } & Status)
  | { type: "exit"; code: number | null; signal: string | null }
  | { type: "stage"; stage: number }
  | { type: "end" }
);

type Test = (value: unknown) => boolean;

// Far past any real figure, and small enough for sums and products to stay finite.
const number: Test = (value) => typeof value === "number" && Math.abs(value) < 1e30;
const amount: Test = (value) => number(value) && (value as number) >= 0;
const seconds: Test = (value) => typeof value === "number" && Math.abs(value) < 1e10;
const whole: Test = (value) => Number.isSafeInteger(value) && amount(value);
const text: Test = (value) => typeof value === "string";
const flag: Test = (value) => typeof value === "boolean";
const object: Test = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const orNull =
  (test: Test): Test =>
  (value) =>
    value === null || test(value);
const listOf =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && value.every(test);
const recordOf =
  (test: Test): Test =>
  (value) =>
    object(value) && Object.values(value as object).every(test);

function shaped(fields: Record<string, Test>): Test {
  const tests = Object.entries(fields);
  return (value) => object(value) && tests.every(([key, test]) => test((value as Record<string, unknown>)[key]));
}

const amounts = listOf(orNull(amount));
const row =
  (host: readonly string[], gpu: readonly string[]): Test =>
  (value) => {
    const extra = amounts(value) ? (value as Values).length - host.length : -1;
    return extra >= 0 && extra <= 64 * gpu.length && extra % gpu.length === 0;
  };
const duration: Test = (value) => seconds(value) && amount(value);
const grades = new RegExp(`^[${GRADE_LETTERS}]+$`);
const figure: Test = (value) => {
  const { quality } = (value ?? {}) as Figure;
  const known = quality === "measured" || quality === "estimated";
  return (
    (known || quality === "unavailable") &&
    shaped({ value: known ? number : (each) => each === null, reason: orNull(text) })(value)
  );
};
const sites = listOf(shaped({ file: text, line: whole, count: number }));
const framework = orNull(shaped({ name: text, backend: orNull(text), onGpu: flag }));
const gpuFields = { name: text, uuid: text, totalBytes: orNull(amount), driverVersion: text, mig: flag };
const leak = shaped({
  path: text,
  repeats: whole,
  grownBytes: number,
  bytesPerStep: number,
  tensorsPerStep: number,
  stepsLeft: figure,
  sites,
});
const op = shaped({
  kernel: orNull(text),
  layer: orNull(text),
  phase: text,
  calls: whole,
  seconds: duration,
  flops: orNull(amount),
  outputBytes: amount,
});
const section = shaped({
  d: duration,
  path: whole,
  v: row(SECTION_HOST, SECTION_GPU),
  q: (q) => text(q) && grades.test(q as string),
});

const TESTS = new Map<string, Test>(
  Object.entries({
    sample: shaped({ d: duration, v: row(SAMPLE_HOST, SAMPLE_GPU) }),
    section: (value) => section(value) && (value as { q: string }).q.length === (value as { v: Values }).v.length + 1,
    path: shaped({ id: whole, parent: orNull(whole), name: text }),
    open: shaped({ sections: listOf((pair) => Array.isArray(pair) && whole(pair[0]) && seconds(pair[1])) }),
    dropped: shaped({ sections: whole }),
    metrics: shaped({
      phase: text,
      step: (step) => step === undefined || whole(step),
      values: recordOf((each) => numberFromJson(each) !== null),
    }),
    census: shaped({
      label: orNull(text),
      count: whole,
      bytes: amount,
      growth: orNull(listOf(shaped({ shape: listOf(whole), dtype: text, count: number, bytes: number, sites }))),
    }),
    ops: shaped({ path: text, timing: text, rows: listOf(op) }),
    finding: shaped({ kind: text, message: text }),
    status: shaped({
      framework,
      gpus: listOf(shaped({ ...gpuFields, energyJoules: figure, gaps: recordOf(text) })),
      gpuError: orNull(text),
      tensorCaveat: orNull(text),
      leaks: listOf(leak),
    }),
    exit: shaped({ code: orNull(number), signal: orNull(text) }),
    stage: shaped({ stage: whole }),
    end: object,
  } satisfies Record<RunRecord["type"], Test>),
);

export function judgeRecord(value: unknown): "valid" | "unknown" | "damaged" {
  const { type, t } = (value ?? {}) as { type?: unknown; t?: unknown };
  if (typeof type !== "string") return "damaged";
  const test = TESTS.get(type);
  // "Section" or "section." is a slip in an editor, not a type from a later version.
  if (!test) return TESTS.has(type.normalize("NFKC").toLowerCase().replace(/\W/g, "")) ? "damaged" : "unknown";
  return seconds(t) && test(value) ? "valid" : "damaged";
}

export const claimsToBeHeader = (value: unknown): value is Header => (value as Header | null)?.format === FORMAT_NAME;

export const isValidHeader = shaped({
  version: (version) => version === 1,
  role: (role) => role === "process" || role === "launcher",
  rank: whole,
  worldSize: orNull(whole),
  id: text,
  host: text,
  pid: whole,
  command: listOf(text),
  startUnixSeconds: (value) => amount(value) && (value as number) < 1e11,
  intervalSeconds: duration,
  gpus: listOf(shaped(gpuFields)),
  gpuError: orNull(text),
  framework,
  node: text,
});
