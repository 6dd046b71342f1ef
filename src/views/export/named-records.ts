// A run's samples, sections and metrics with names in place of positions, for the exports.

import { isDeepStrictEqual } from "node:util";
import { GRADES } from "../../figures/grades.js";
import { gpuChannels, gpuFigures, hostChannels, hostFigures, MAX_GPUS } from "../../figures/reading.js";
import type { Header, RecordOf, RunRecord } from "../../format/records.js";
import { SAMPLE_LAYOUT, SECTION_LAYOUT, type ValueNames } from "../../format/value-layout.js";
import { openAtDeath } from "../../reader/files/open-at-death.js";
import { RecordCursor } from "../../reader/files/record-cursor.js";
import type { StoredFile, StoredRun } from "../../reader/files/run-folder.js";
import { StoredCalls } from "../../reader/model/stored-calls.js";

const ROWS = {
  sample: { values: SAMPLE_LAYOUT.values, extras: "sampleExtras", host: hostChannels, gpu: gpuChannels },
  section: { values: SECTION_LAYOUT.values, extras: "sectionExtras", host: hostFigures, gpu: gpuFigures },
} as const;

const PAST_THE_LIMIT =
  "The run passed its size limit. Later sections are kept only as totals, which the report and the JSON export have.";

type RowType = keyof typeof ROWS;

const UNDOUBTED: string[] = GRADES.flatMap(([name, letter]) =>
  name === "measured" || name === "missing" ? letter : [],
);

function keysFor(type: RowType, names: ValueNames, gpus: number): string[] {
  const keyAmong = (entries: readonly { name: string; exportKey?: string }[]) => (name: string) =>
    entries.find((entry) => entry.name === name)?.exportKey ?? name.replace(/[A-Z]/g, "_$&").toLowerCase();
  const ofGpu = names.gpu.map(keyAmong(ROWS[type].gpu));
  const ofGpus = Array.from({ length: gpus }, (_, gpu) => ofGpu.map((key) => `gpu${gpu}_${key}`));
  return [...names.host.map(keyAmong(ROWS[type].host)), ...ofGpus.flat()];
}

/** The keys of a row's `v`, and of its `x` in the file with this header. */
export function keysOf(type: RowType, header: Header, gpus: number): { values: string[]; extras: string[] } {
  const { values, extras } = ROWS[type];
  return { values: keysFor(type, values, gpus), extras: keysFor(type, header[extras] ?? { host: [], gpu: [] }, gpus) };
}

const BOOKKEEPING = ["path", "open", "callee", "calls", "callSums", "recovered"] as const;
type Bookkeeping = RecordOf<(typeof BOOKKEEPING)[number]>;
const isBookkeeping = (record: RunRecord): record is Bookkeeping => BOOKKEEPING.some((type) => type === record.type);

type Values = Record<string, number | null>;

/** Times are in seconds on the run's clock. */
export type NamedRecord =
  | { type: "sample"; start: number; duration: number; values: Values }
  | {
      type: "section";
      start: number;
      duration: number;
      names: string[];
      finished: boolean;
      values: Values;
      estimated: string[];
    }
  | ({ start: number } & Exclude<RunRecord, { type: "sample" | "section" } | Bookkeeping>);

export function* readNamed(run: StoredRun, file: StoredFile): Generator<NamedRecord> {
  const keys = { sample: keysOf("sample", file.header, MAX_GPUS), section: keysOf("section", file.header, MAX_GPUS) };
  const named = (type: RowType, { v, x = [] }: RecordOf<RowType>): [key: string, value: number | null][] => {
    const { values, extras } = keys[type];
    return [
      ...v.map((value, index): [string, number | null] => [values[index] as string, value]),
      ...x.slice(0, extras.length).map((value, index): [string, number | null] => [extras[index] as string, value]),
    ];
  };
  const onClock = (t: number) => Math.round((t + file.offsetSeconds) * 1e7) / 1e7;
  const cursor = new RecordCursor(file.path);
  const calls = new StoredCalls();
  let serving: RecordOf<"serving"> | undefined;
  for (const record of cursor.read(file.size, file.lostEnd)) {
    if (record.type === "serving") serving = record;
    if (record.type === "callee" || record.type === "calls" || record.type === "callSums") calls.add(record);
    const start = onClock(record.t);
    if (record.type === "sample") {
      yield { type: "sample", start, duration: record.d, values: Object.fromEntries(named("sample", record)) };
    } else if (record.type === "section") {
      const entries = named("section", record);
      const letters = record.q[0] + (record.grades ?? record.q.slice(1));
      const estimated = ["duration", ...entries.map(([key]) => key)].filter(
        (_, index) => !UNDOUBTED.includes(letters.charAt(index)),
      );
      yield {
        type: "section",
        start,
        duration: record.d,
        names: cursor.namesOf(record.path),
        finished: true,
        values: Object.fromEntries(entries),
        estimated,
      };
    } else if (!isBookkeeping(record)) {
      if (record.type === "sizeLimit") run.warnings.add(PAST_THE_LIMIT);
      yield { start, ...record };
    }
  }
  // The totals of a process that was killed end with its last call, as they do in the report.
  const [completed, t] = [calls.complete(serving), cursor.lastSeconds];
  if (completed && !isDeepStrictEqual(completed, serving))
    yield { ...completed, type: "serving", t, start: onClock(t) };
  for (const warning of cursor.warnings) run.warnings.add(warning);
  for (const { names, start } of openAtDeath(file, cursor, true).open) {
    yield {
      type: "section",
      start: onClock(start),
      duration: Math.max(0, cursor.lastSeconds - start),
      names,
      finished: false,
      values: {},
      estimated: [],
    };
  }
}

export const labelOf = ({ header }: StoredFile) =>
  header.role === "launcher" ? `process tree ${header.rank}` : `rank ${header.rank}`;
