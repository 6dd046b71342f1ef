// The run format's constants. records.ts has its records, of which native/record/run_writer.cc writes the frequent ones.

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

export const sampleIndex = (gpu: number, name: (typeof SAMPLE_GPU)[number]) =>
  SAMPLE_HOST.length + gpu * SAMPLE_GPU.length + SAMPLE_GPU.indexOf(name);

export const sectionIndex = (gpu: number, name: (typeof SECTION_GPU)[number]) =>
  SECTION_HOST.length + gpu * SECTION_GPU.length + SECTION_GPU.indexOf(name);
