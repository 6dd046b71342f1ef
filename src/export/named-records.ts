// A run's samples, sections and metrics with names in place of positions, for the exports.
import { MAX_GPUS } from "../addon/reading.js";
import { SAMPLE_GPU, SAMPLE_HOST, SECTION_GPU, SECTION_HOST } from "../run/format.js";
import { RecordCursor } from "../run/record-cursor.js";
import type { RunRecord } from "../run/records.js";
import type { StoredFile, StoredRun } from "../run/run-folder.js";

const KEYS = {
  cpu: "cpu_percent",
  hostMemory: "host_memory_bytes",
  tensors: "tensor_bytes",
  utilization: "utilization_percent",
  cardMemory: "card_memory_bytes",
  processMemory: "process_memory_bytes",
  otherMemory: "other_processes_memory_bytes",
  allocated: "allocated_bytes",
  reserved: "reserved_bytes",
  power: "power_watts",
  temperature: "temperature_celsius",
  smClock: "sm_clock_hertz",
  throttle: "throttle_bits",
  energy: "energy_joules",
};

const LAYOUTS = { sample: [SAMPLE_HOST, SAMPLE_GPU], section: [SECTION_HOST, SECTION_GPU] } as const;

/** For a row's values, in their order. */
export function keysOf(type: keyof typeof LAYOUTS, gpus: number): string[] {
  const [host, gpu] = LAYOUTS[type];
  const ofGpu = (index: number) => gpu.map((name) => `gpu${index}_${KEYS[name]}`);
  return [...host.map((name) => KEYS[name]), ...Array.from({ length: gpus }, (_, index) => ofGpu(index)).flat()];
}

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
  | ({ start: number } & Exclude<RunRecord, { type: "sample" | "section" | "path" | "open" }>);

export function* readNamed(run: StoredRun, file: StoredFile): Generator<NamedRecord> {
  const keys = { sample: keysOf("sample", MAX_GPUS), section: keysOf("section", MAX_GPUS) };
  const named = (type: keyof typeof keys, values: (number | null)[]): Values =>
    Object.fromEntries(values.map((value, index) => [keys[type][index], value]));
  const onClock = (t: number) => Math.round((t + file.offsetSeconds) * 1e7) / 1e7;
  const cursor = new RecordCursor(file.path);
  for (const record of cursor.read(file.size)) {
    const start = onClock(record.t);
    if (record.type === "sample") {
      yield { type: "sample", start, duration: record.d, values: named("sample", record.v) };
    } else if (record.type === "section") {
      const estimated = [...record.q].flatMap((letter, index) =>
        "m-".includes(letter) ? [] : (keys.section[index - 1] ?? "duration"),
      );
      yield {
        type: "section",
        start,
        duration: record.d,
        names: cursor.namesOf(record.path),
        finished: true,
        values: named("section", record.v),
        estimated,
      };
    } else if (record.type !== "path" && record.type !== "open") {
      yield { start, ...record };
    }
  }
  for (const warning of cursor.warnings) run.warnings.add(warning);
  for (const [path, t] of cursor.open) {
    yield {
      type: "section",
      start: onClock(t),
      duration: Math.max(0, cursor.lastSeconds - t),
      names: cursor.namesOf(path),
      finished: false,
      values: {},
      estimated: [],
    };
  }
}

export const labelOf = ({ header }: StoredFile) =>
  header.role === "launcher" ? `process tree ${header.rank}` : `rank ${header.rank}`;
