// The data that adapters and the rest of the package exchange. What an adapter can offer is in adapter.ts.

import type { Undo } from "../../base/listeners.js";
import type { Site } from "../../base/sources/site.js";

export type { Undo };

/** A tfjs tensor fits. `dtype` is a name such as `float32`, `int32`, `bool`, `complex64` or `string`. */
export interface TensorLike {
  readonly shape: readonly number[];
  readonly dtype: string;
  readonly size: number;
}

export type TensorValues = Float32Array | Float64Array | Int32Array | Uint8Array;

/** A tfjs `LayersModel` or `GraphModel` fits. */
export interface ModelLike {
  readonly weights: object;
  readonly inputs: readonly unknown[];
}

export interface OptimizerLike {
  applyGradients(gradients: never): void;
}

/** A run's settings. One that is null or undefined is left out. */
export type Settings = Readonly<Record<string, number | string | boolean | null | undefined>>;

export interface TensorKind {
  readonly shape: readonly number[];
  readonly dtype: string;
  readonly variable: boolean;
}

/** What a traced tensor belongs to. One of the `framework`'s own never reaches the user. */
export type TensorHolder = "model" | "optimizer" | "variable" | "kept" | "framework";

export interface LiveTensor extends TensorKind {
  /** Tensors that share memory have the same `buffer` object. */
  readonly buffer: { readonly bytes: number };
  readonly site: Site | null;
  readonly holder?: TensorHolder | null;
  /** How many of the marks given to `list` came before it. */
  period?: number;
}

export interface LiveTensors {
  /** Each framework's oldest first. */
  tensors: LiveTensor[];
  /** The count includes the tensors that cannot be listed. */
  count: number;
  /** The bytes include those of the tensors that cannot be listed. */
  bytes: number;
}

/** A watch keeps `[0]` at the bytes of live tensors, and raises `[1]` to their peak. Both are NaN with no framework. */
export type TensorCells = Record<number, number>;

export interface TensorWatch {
  /** Why the bytes are only an upper bound; null where they are exact. */
  readonly caveat: string | null;
  readonly onGpu: boolean;
  /** Whether libtensorflow has made its devices in this thread. */
  readonly hasTensorFlowDevices?: boolean;
  /** The number of live tensors; NaN with no framework. */
  readonly count: number;
  /** Running totals of the tensors that were made with data of their own. Null with no framework. */
  readonly made: { count: number; bytes: number } | null;
  /** This moment, for `countMadeBetween`. */
  mark(): unknown;
  /** How many of the live tensors were made between two marks. */
  countMadeBetween(from: unknown, to: unknown): number;
  /** `marks` are in order of time. */
  list(marks?: readonly unknown[]): LiveTensors | null;
  /** Notes the line that makes each tensor, at the price of a stack for every one. */
  traceAll(): Undo;
  /** Notes the line at which a suspect gets out of the framework's care, within a small share of the time. */
  traceEscapes(isSuspect: (tensor: TensorKind) => boolean): Undo;
  /** Remembers what is alive when the bytes are highest. */
  watchPeak(): { list(): LiveTensors; stop: Undo } | null;
  release(): void;
}

export interface Weight {
  name: string;
  tensor: TensorLike;
  /** Null where the model does not say whether it trains the weight. */
  trainable: boolean | null;
}

/** A weight that the user has listed, which may have no name. */
export type ListedWeight = Omit<Weight, "name"> & { name: string | null };

/** Float32 sums from a reduction on the device, of a tensor whose values are all finite. */
export interface DeviceSums {
  sum: number;
  sumAbs: number;
  sumSquares: number;
  maxAbs: number;
  zeros: number;
  finiteMin: number;
  finiteMax: number;
}

/** One kernel that ran. The kernels that it called in turn are part of it. */
export interface KernelRun {
  /** The `name` of the adapter that reports the kernel. */
  framework: string;
  name: string;
  /** The inputs are keyed by the framework's names for them. */
  inputs: Record<string, TensorLike | undefined>;
  attributes: Record<string, unknown>;
  outputs: TensorLike[];
  phase: "forward" | "backward";
  /** It is part of an optimizer's update. Known only where the observer asked for attribution. */
  isUpdate?: boolean;
  /** The forward op whose gradient this kernel is part of. Null unless the observer asked for attribution. */
  gradientOf: string | null;
  /** The layer of this op, or of its forward op. Null unless the observer asked for attribution. */
  layer: string | null;
  /** The user's line that called the forward op. Null in the forward pass, and unless the observer asked for sites. */
  site: Site | null;
}

/** Multiply-adds of products and convolutions, and elements of other work. */
export interface KernelCost {
  macs?: number;
  elementwise?: number;
  reduction?: number;
  normalization?: number;
}

export interface LayerRun {
  id: object;
  name: string;
  type: string;
  weights: Weight[];
  outputs: TensorLike[];
}

export interface Attribution {
  sites: boolean;
  model: ModelLike | undefined;
  /** It is not called for a layer that runs inside another. */
  afterLayer?(run: LayerRun): void;
}

export type InputFactory = () => TensorLike | readonly TensorLike[] | Readonly<Record<string, TensorLike>>;

export interface KernelObserver {
  attribute?: Attribution;
  before?(): void;
  after(run: KernelRun): void;
}

/** A tensor that was read back, by the method `name`, or made from values in JavaScript, by `upload`. */
export interface Transfer {
  name: string;
  bytes: number;
  seconds: number;
  /** What the call returns. */
  result?: unknown;
}

export interface AllocationFailure {
  message: string;
  requestedBytes: number | null;
}

/** It is called on the transfer's own stack. What it returns takes the time that follows after an `await`. */
export type TransferObserver = (transfer: Transfer) => (laterSeconds: number) => void;

/** What `model.fit` takes as a callback. */
export interface FitHandlers {
  onTrainBegin(): Promise<void>;
  onTrainEnd(): Promise<void>;
  onEpochBegin(epoch: number): Promise<void>;
  onEpochEnd(epoch: number, logs?: Record<string, unknown>): Promise<void>;
  onBatchBegin(batch: number, logs?: Record<string, unknown>): Promise<void>;
  onBatchEnd(batch: number, logs?: Record<string, unknown>): Promise<void>;
}

/** The framework's own training loop, as it goes. Steps between `beginTesting` and `endTesting` are validation. */
export interface FitListener {
  beginTraining(plan: { epochs: number | null; stepsPerEpoch: number | null; hasOwnBar: boolean }): void;
  /** Training also ends where the loop throws. */
  endTraining(): void;
  /** The index counts from 0. */
  beginEpoch(index: number): void;
  endEpoch(metrics: Record<string, number>): void;
  beginStep(): void;
  endStep(metrics: Record<string, number>, size: number): void;
  /** The step's callbacks are done, and the loop goes for its next batch. */
  awaitData(): void;
  beginTesting(): void;
  endTesting(): void;
}

export type YieldEvery = "auto" | "batch" | "epoch" | "never" | number;

export interface TrainingObserver {
  /** The job has made its first tensor. */
  started(): void;
  /** Gives a `fitCallback`, once for each model that is fitted without one. */
  callbackFor(model: ModelLike, name: string): FitHandlers;
  /** Begins a section such as `step` or `predict`. `model` names the model whose work it is, where that is known. */
  begin(name: string, model: string | null): Disposable;
  /** Takes the loss of a step outside `fit`. */
  loss(value: number, model: string | null): void;
  /** Takes those of a model or an optimizer, at its first step outside `fit`. */
  settings(values: Settings, model: string | null): void;
}
