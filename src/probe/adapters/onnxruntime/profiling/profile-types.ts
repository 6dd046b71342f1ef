// What the rest of the package learns from a profile of ONNX Runtime.
import type { KernelCost, TensorLike } from "../../adapter-types.js";

export interface NodeRun {
  /** As in the model's file, where the node can be found there and has a name. */
  name: string;
  op: string;
  /** As in the option `executionProviders`: `cpu`, `cuda`, `webgpu`. */
  provider: string;
  onGpu: boolean;
  inputs: TensorLike[];
  outputBytes: number;
  seconds: number;
  hostSeconds: number;
  /** `shared`: a part of the device time of all unnamed nodes of its type. */
  clock: "host" | "device" | "shared";
  /** `copy`: between the host and the GPU. `bookkeeping`: on shapes or control flow, which belong on the CPU. */
  role: "compute" | "copy" | "bookkeeping";
  /** Null for an op with no formula. */
  cost: KernelCost | null;
}

export interface ModelRun {
  seconds: number;
  nodes: NodeRun[];
}

/** What CUPTI saw of a session's runs. Times are seconds on one clock of the host. */
export interface TracedLaunches {
  /** Each lies around one run. */
  runs: { start: number; end: number }[];
  /** When each operation was launched, and for how long it ran. */
  operations: { launch: number; seconds: number; isKernel: boolean }[];
}

export interface LaunchTrace {
  beforeRun(): void;
  afterRun(): void;
  /** Null where an operation is missing, or there was none. It ends the trace. */
  finish(): TracedLaunches | null;
}

/** Gives null where kernels are not traced. */
export type StartLaunchTrace = () => LaunchTrace | null;

export interface ModelFile {
  /** Null where `paramsReason` says why. */
  params: number | null;
  paramsReason: string | null;
  /** Zero where the graph is unknown. */
  nodeCount: number;
  /** Whether a run may execute a node any number of times. */
  hasLoops: boolean;
  /** Takes the text of a profile of this model. Throws where that shows no node. */
  runsIn(profile: string, traced: TracedLaunches | null): ModelRun[];
}

export interface ProfiledRuns extends Pick<ModelFile, "params" | "paramsReason"> {
  /** The provider on a GPU that the session asked for, if any. */
  accelerator: string | null;
  runs: ModelRun[];
  /** False for a session's first run, which also allocates memory and compiles kernels. */
  isWarm: boolean;
}

export interface OnnxRequest {
  /** What `import * as ort from "onnxruntime-node"` gives. */
  ort: { InferenceSession: { create(model: never, options: never): Promise<unknown> } };
  /** The path of the model's file, or its bytes. */
  model: string | Uint8Array | ArrayBuffer;
  /** The input tensors by name, as for `session.run`. */
  feeds: object;
  /** As for `InferenceSession.create`. */
  sessionOptions?: object;
}

/** A label is a model's name, with its provider unless that is the CPU. */
export interface FirstRunsListener {
  /** The model's first run begins. */
  begun(label: string): void;
  profiled(model: { name: string; label: string }, runs: ProfiledRuns): void;
  /** `reason` is a clause about the model. */
  failed(label: string, reason: string): void;
}
