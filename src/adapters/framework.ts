// What tensorglass needs from a machine-learning framework. Only the adapter under tfjs/ knows how.
import type { Site } from "../stacks/call-site.js";

export type Undo = () => void;

/** A tfjs tensor fits. */
export interface TensorLike {
  readonly shape: readonly number[];
  readonly dtype: string;
  readonly size: number;
}

/** A tfjs `LayersModel` or `GraphModel` fits. */
export interface ModelLike {
  readonly weights: object;
  readonly inputs: readonly unknown[];
}

export interface OptimizerLike {
  applyGradients(gradients: never): void;
}

export interface FrameworkInfo {
  name: string;
  /** Null until the first tensor is made. */
  backend: string | null;
  onGpu: boolean;
}

export interface LiveTensor {
  readonly shape: readonly number[];
  readonly dtype: string;
  readonly variable: boolean;
  /** The same object for tensors that share memory. */
  readonly buffer: { readonly bytes: number };
  readonly site: Site | null;
  /** Rises with each new tensor. A variable gets a new one at each assignment. */
  readonly serial: number;
}

export interface LiveTensors {
  tensors: LiveTensor[];
  /** These two include the tensors that cannot be listed. */
  count: number;
  bytes: number;
}

/** Keeps `cells[0]` at the bytes of live tensors, and raises `cells[1]` to their peak. NaN with no framework. */
export interface TensorWatch {
  /** Why the bytes are only an upper bound; null where they are exact. */
  readonly caveat: string | null;
  readonly onGpu: boolean;
  /** NaN with no framework. */
  readonly count: number;
  /** Of the newest tensor. */
  readonly serial: number;
  list(): LiveTensors | null;
  /** Notes the line that makes each tensor, at the price of a stack for every one. */
  traceAll(): Undo;
  /** Notes the line at which a suspect gets out of the framework's care, within a small share of the time. */
  traceEscapes(isSuspect: (tensor: LiveTensor) => boolean): Undo;
  /** Remembers what is alive when the bytes are highest. */
  watchPeak(): { list(): LiveTensors; stop: Undo } | null;
  release(): void;
}

export interface Weight {
  name: string;
  tensor: TensorLike;
  /** Null where the model does not say. */
  trainable: boolean | null;
}

/** Float32 sums from a reduction on the device, of a tensor whose values are all finite. */
export interface DeviceSums {
  sum: number;
  sumAbs: number;
  sumSquares: number;
  maxAbs: number;
  zeros: number;
}

/** One kernel that ran. The kernels that it called in turn are part of it. */
export interface KernelRun {
  name: string;
  /** By the framework's names for them. */
  inputs: Record<string, TensorLike | undefined>;
  attributes: Record<string, unknown>;
  outputs: TensorLike[];
  phase: "forward" | "backward";
  /** These three need `attribute`. In the backward pass they are those of the forward op. */
  gradientOf: string | null;
  layer: string | null;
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
  /** Not for a layer that runs inside another. */
  afterLayer?(run: LayerRun): void;
}

export type InputFactory = () => TensorLike | readonly TensorLike[] | Readonly<Record<string, TensorLike>>;

export interface KernelObserver {
  attribute?: Attribution;
  before?(): void;
  after(run: KernelRun): void;
}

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
  /** Also where the loop throws. */
  endTraining(): void;
  /** From 0. */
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
  /** Gives a `fitCallback`, once for each model that is fitted without one. */
  callbackFor(model: ModelLike): FitHandlers;
  /** These two are for work outside `fit`. */
  begin(name: string): Disposable;
  loss(value: number): void;
}

export interface Framework {
  /** Now, or as the job loads it. */
  whenLoaded(callback: () => void): void;
  /** Once it is loaded, for the rest of the process. */
  watchTraining(observer: TrainingObserver): void;
  /** Whether the synchronous stack is inside a callback of the training loop. It costs one stack capture. */
  isInTrainingCallback(): boolean;
  /** Null until the job has loaded it. */
  describe(): FrameworkInfo | null;
  watchTensors(cells: Float64Array): TensorWatch;
  watchKernels(observer: KernelObserver): Undo;
  /** Null for a kernel with no formula. */
  costOf(run: KernelRun): KernelCost | null;
  /** One pass in inference mode, under `observe`, that leaves nothing behind. Returns the shapes of the inputs. */
  infer(model: ModelLike, makeInputs: InputFactory | undefined, observe: () => Undo): number[][];

  isTensor(value: unknown): value is TensorLike;
  isDisposed(tensor: TensorLike): boolean;
  /** Whether or not it shares them. The text of a string tensor is left out. */
  bytesOf(tensor: TensorLike): number;
  /** On the host. Complex numbers come as pairs. */
  valuesOf(tensor: TensorLike): Float32Array | Int32Array | Uint8Array;
  /** Null for each tensor that is better read on the host, or that is not all finite. */
  sumOnDevice(tensors: TensorLike[]): (DeviceSums | null)[];

  /** Each weight once. Null for what is not a model. */
  weightsOf(model: unknown): Weight[] | null;
  /** A tensor, a variable or a layer's weight as a weight. Null for anything else. */
  asWeight(value: unknown): (Omit<Weight, "name"> & { name: string | null }) | null;
  canFit(model: unknown): boolean;
  followFit(model: ModelLike, listener: FitListener, yieldEvery: YieldEvery | undefined): FitHandlers;
  stopFit(model: ModelLike): void;
  /** Null for what is not one of the framework's datasets. */
  batchesOf(source: unknown): AsyncIterable<unknown> | null;
  /** Disposes the tensors that `body` made, once `read` has had its result. */
  withTemporaries<T, U>(body: () => T, read: (result: Awaited<T>) => U): Promise<U>;
  /** Calls back just before each update, while the gradients are alive. */
  watchGradients(optimizer: OptimizerLike, callback: (weights: Weight[], gradients: Weight[]) => void): Undo;
}
