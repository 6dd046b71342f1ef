// The run format's constants. records.ts has its records, of which native/record/run_writer.cc writes the frequent ones.

export const FORMAT_NAME = "tensorglass-run";
export const FORMAT_VERSION = 1;
export const MAX_LINE_BYTES = 16 * 2 ** 20;

/** Two of the sections that `tensorglass run` adds. */
export const START_UP = "start-up";
export const BETWEEN_STEPS = "between steps";

/** Set by `tensorglass run`, for the processes that it starts. */
export const RUN_DIR_VARIABLE = "TENSORGLASS_RUN_DIR";
export const INTERVAL_VARIABLE = "TENSORGLASS_INTERVAL_MS";

/** The section of one run of a loaded model. */
export const modelRunName = (model: string) => `run (${model})`;
export const isModelRunName = (name: string) => name.startsWith("run (");

/** A training step, of the job's only model or of a named one. */
export const isStepName = (name: string) => name === "step" || name.startsWith("step (");

/** How a `finding` begins that is about the outputs of a loaded model, and not about training. */
export const MODEL_NOT_FINITE = "First output that is not finite, of";
