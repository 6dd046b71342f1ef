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

/** The name that models share once there are too many. */
export const OTHER_MODELS = "other models";

/** The name that routes share once there are too many. */
export const OTHER_ROUTES = "(other routes)";

/** The section of a request is named after its method and its route. */
export const isRequestName = (name: string) => name === OTHER_ROUTES || /^[A-Z-]+ \//.test(name);

/** The sections of one load of a model, and of one run. */
export const modelLoadName = (model: string) => `load (${model})`;
export const modelRunName = (model: string) => `run (${model})`;
export const isModelLoadName = (name: string) => name.startsWith("load (");
export const isModelRunName = (name: string) => name.startsWith("run (");

/** The sections of a language model: one for making a context, and one for each call, with its two phases inside. */
export const contextName = (model: string) => `context (${model})`;

export const isMakingName = (name: string) => isModelLoadName(name) || name.startsWith("context (");
export const generationName = (kind: "generate" | "embed", model: string) => `${kind} (${model})`;
export const isGenerationName = (name: string) => name.startsWith("generate (") || name.startsWith("embed (");
export type Phase = "prefill" | "decode";

export const runCountOf = (models: { runs: { count: number } | null }[]) =>
  models.reduce((sum, { runs }) => sum + (runs?.count ?? 0), 0);

/** A training step, of the job's only model or of a named one. */
export const isStepName = (name: string) => name === "step" || name.startsWith("step (");

export const isPartOfStep = (name: string) => name === "forward and backward" || name === "optimizer";

export const OPS_WARM_UP = 3;
/** How the note begins of a thread in which `run --ops` found nothing to profile. */
export const NO_OPS = `--ops leaves out ${OPS_WARM_UP} steps or predictions as warm-up, and the job had no more.`;

/** How a `finding` begins that is about the outputs of a loaded model, and not about training. */
export const MODEL_NOT_FINITE = "First output that is not finite, of";
