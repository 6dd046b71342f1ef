// The run file's records. docs/run-format.md describes them, and native/record/run_writer.cc writes the frequent ones.
import type { FrameworkInfo } from "../adapters/framework.js";

export const FORMAT_NAME = "tensorglass-run";
export const FORMAT_VERSION = 1;
export const MAX_LINE_BYTES = 16 * 2 ** 20;

/** Set by `tensorglass run`, for the processes that it starts. */
export const RUN_DIR_VARIABLE = "TENSORGLASS_RUN_DIR";
export const INTERVAL_VARIABLE = "TENSORGLASS_INTERVAL_MS";

/** The order of `v` in a sample: the host's, then each GPU's. */
export const SAMPLE_HOST = ["cpu", "hostMemory", "tensors"] as const;
export const SAMPLE_GPU = [
  "utilization",
  "cardMemory",
  "processMemory",
  "otherMemory",
  "allocated",
  "reserved",
  "power",
  "temperature",
  "smClock",
  "throttle",
] as const;

/** The same for a section. Its `q` has a letter for the duration, then one for each of these. */
export const SECTION_HOST = ["hostMemory", "tensors"] as const;
export const SECTION_GPU = ["utilization", "cardMemory", "allocated", "energy"] as const;

/** By the sampler's grades, best first. */
export const GRADE_LETTERS = "mshpg-";

export interface RecordedGpu {
  name: string;
  uuid: string;
  totalBytes: number | null;
  driverVersion: string;
  mig: boolean;
}

export interface Header {
  type: "header";
  format: typeof FORMAT_NAME;
  version: number;
  /** A launcher watches the processes below it, and is no rank. */
  role: "process" | "launcher";
  rank: number;
  worldSize: number | null;
  /** Random, so that a copy of the file is not counted twice. */
  id: string;
  host: string;
  pid: number;
  command: string[];
  /** The wall-clock time at which `t` is 0. */
  startUnixSeconds: number;
  intervalSeconds: number;
  gpus: RecordedGpu[];
  gpuError: string | null;
  framework: FrameworkInfo | null;
  node: string;
}

export const sampleIndex = (gpu: number, name: (typeof SAMPLE_GPU)[number]) =>
  SAMPLE_HOST.length + gpu * SAMPLE_GPU.length + SAMPLE_GPU.indexOf(name);

export const sectionIndex = (gpu: number, name: (typeof SECTION_GPU)[number]) =>
  SECTION_HOST.length + gpu * SECTION_GPU.length + SECTION_GPU.indexOf(name);
