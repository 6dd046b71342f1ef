// What an adapter can offer. Each capability is optional; the data that they exchange is in adapter-types.ts.

import type { FrameworkInfo } from "../../format/framework-info.js";
import type {
  AllocationFailure,
  DeviceSums,
  FitHandlers,
  FitListener,
  InputFactory,
  KernelCost,
  KernelObserver,
  KernelRun,
  ListedWeight,
  ModelLike,
  Settings,
  TensorCells,
  TensorLike,
  TensorValues,
  TensorWatch,
  TrainingObserver,
  TransferObserver,
  Undo,
  Weight,
  YieldEvery,
} from "./adapter-types.js";
import type { CopyWatch, ListenToSession } from "./inference-types.js";

export interface Adapter {
  /** Stored runs name the framework by this, so it never changes. */
  name: string;
  /** The framework's name in messages. */
  title: string;
  /** Why a weight or a gradient may be disposed, and what to do. */
  disposedWeightHint?: string;
  /** What else to try where `models.infer` threw `error`. */
  failedInferenceHint?(error: unknown): string | null;
  /** The npm packages whose versions a run records. */
  packageNames?: string[];
  /** Null until the job has loaded the framework. */
  describe(): Omit<FrameworkInfo, "name"> | null;
  /** Calls back now, or as the job loads the framework. The undo stops the waiting. */
  whenLoaded(callback: () => void): Undo;
  tensors?: TensorsCapability;
  ops?: OpsCapability;
  values?: ValuesCapability;
  models?: ModelsCapability;
  training?: TrainingCapability;
  inference?: InferenceCapability;
  language?: LanguageCapability;
  cuda?: CudaCapability;
}

/** Follows tensors from their making to their disposal. */
export interface TensorsCapability {
  /** It may be called before the framework is loaded. */
  watch(cells: TensorCells): TensorWatch;
  /** Starts collecting new tensors. Null until the framework is loaded. */
  beginTemporaries?(): Temporaries | null;
  /** Calls back before the framework frees anything. It may be called before the framework is loaded. */
  watchAllocationFailures?(observer: (failure: AllocationFailure) => void): Undo;
}

export interface Temporaries {
  stopCollecting(): void;
  /** Disposes the collected tensors, and those in `result` that are newer than `beginTemporaries`. */
  dispose(result: unknown): void;
}

/** Reports each kernel that runs. The adapter's `values` must know the tensors in a report. */
export interface OpsCapability {
  /** It may be called before the framework is loaded. */
  watch(observer: KernelObserver): Undo;
  watchTransfers?(observer: TransferObserver): Undo;
  /** Null for a kernel with no formula. */
  costOf(run: KernelRun): KernelCost | null;
}

/** Reads a tensor that the user hands over. The other methods get only what `tensorOf` gave. */
export interface ValuesCapability {
  /** `value` itself, or one lasting view of it, which `tensorOf` takes too. Null for no tensor of this framework. */
  tensorOf(value: unknown): TensorLike | null;
  isDisposed(tensor: TensorLike): boolean;
  /** True for a tensor on a device from which it must not be read. */
  isOutOfReach?(tensor: TensorLike): boolean;
  /** The bytes count whether or not the tensor shares them. The text of a string tensor is left out. */
  bytesOf(tensor: TensorLike): number;
  /** The elements, on the host. Complex numbers come as pairs, and half floats widened. */
  read(tensor: TensorLike): TensorValues;
  /** Null for each tensor that is better read on the host, or that is not all finite. */
  sumOnDevice?(tensors: TensorLike[]): (DeviceSums | null)[];
}

export interface ModelsCapability {
  /** Lists each weight once. Null for what is no model of this framework. */
  weightsOf(model: unknown): Weight[] | null;
  /** Takes a variable or a layer's weight. Null for anything else. */
  asWeight?(value: unknown): ListedWeight | null;
  /** One pass in inference mode, under `observe`, that leaves nothing behind. Returns the shapes of the inputs. */
  infer?(model: ModelLike, makeInputs: InputFactory | undefined, observe: () => Undo): number[][];
}

/** Follows the loading, the runs and the release of models. */
export interface InferenceCapability {
  /** It may be called before the framework is loaded, or after. */
  watch(listen: ListenToSession): Undo;
  /** Why the framework, though loaded, cannot be followed. */
  gap(): string | null;
  /** It may be called before the framework is loaded. */
  watchFileCopies?(): CopyWatch;
}

/** Tells `language-events.ts` of language models, their contexts and their generations. */
export interface LanguageCapability {
  /** Waits for the library, for the rest of the thread. It can be found only as it loads, so this is called early. */
  prepare(): void;
  /** Why the library, though loaded, cannot be followed. */
  gap(): string | null;
  /** The library has started this process for a test of its own. */
  isHelperProcess?(): boolean;
}

/** What sampled tracing must know of a framework's use of CUDA. */
export interface CudaCapability {
  isInUse(): boolean;
  /** Matches the names of its own libraries. */
  ownFiles: RegExp;
  /** Its calls may return while their work is still in flight. */
  mayRunAhead: boolean;
}

/** Follows the framework's own training loop. */
export interface TrainingCapability {
  /** It is called once the framework is loaded, and lasts for the rest of the process. */
  watch(observer: TrainingObserver): void;
  /** Whether the synchronous stack is inside a callback of the loop. */
  isInCallback(): boolean;
  canFit(model: unknown): boolean;
  followFit(model: ModelLike, listener: FitListener, yieldEvery: YieldEvery | undefined): FitHandlers;
  stopFit(model: ModelLike): void;
  /** Its name, its parameters, its optimizer and the learning rate. */
  settingsOf?(model: ModelLike): Settings;
  /** Calls back just before each update, while the gradients are alive. Null for no optimizer of this framework. */
  watchGradients(optimizer: unknown, callback: (weights: Weight[], gradients: Weight[]) => void): Undo | null;
  /** Null for what is no dataset of this framework. */
  batchesOf(source: unknown): AsyncIterable<unknown> | null;
}
