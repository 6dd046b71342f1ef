// Counts the bytes of live tensors, each buffer once. Its wrappers run for every tensor, between kernels that have
// emptied the caches, so for an ordinary tensor inside a scope they do no more than add and compare.

import { Replacements } from "../../../base/replacements.js";
import type { LiveTensor, TensorCells, Undo } from "../adapter-types.js";
import { DataSizes } from "./data-sizes.js";
import { type DataInfo, type Engine, nextTensorId, ownerOf, type Scope, type Tensor } from "./engine.js";
import { measureOlderTensors } from "./older-tensors.js";
import { isVariable, type ListedTensor, TensorList } from "./tensor-list.js";
import { ViewKernels } from "./view-kernels.js";

export interface TensorObserver {
  /** It is not called for a variable that is assigned to. */
  added?(tensor: Tensor): void;
  kept?(tensor: Tensor): void;
  /** An assignment to a variable counts as a removal too. */
  removed?(tensor: Tensor, info: DataInfo): void;
}

/** How many tensors beyond the first have been made on this data, less those of them that have been disposed. */
const ALIASES = Symbol("tensorglass aliases");
type CountedInfo = DataInfo & { [ALIASES]?: number };

export class Tracker {
  bytes = 0;
  madeCount = 0;
  madeBytes = 0;
  /** The cells of each watch. The array is replaced, never changed, since a watch may go while it is walked. */
  cells: TensorCells[] = [];
  tensors!: TensorList;

  /** For a tensor that is made in this scope, adding its bytes is enough. Null while each tensor needs more. */
  #quickScope: Scope | null = null;
  /** The same for the disposal of a tensor whose scope's id is at least this. */
  #quickScopeId = Infinity;
  readonly #replacements = new Replacements();
  readonly #views: ViewKernels;
  #sizes!: DataSizes;
  #observers: TensorObserver[] = [];
  #attached = false;
  /** Until the TensorFlow backend is met, whose own counts are always right. */
  #countsAliases = true;
  /** Tensors with a lower id are older than the tracker. */
  #firstId = 0;
  /** `assign` disposes a variable and tracks it again under the same id. */
  #lastVariableId = -1;
  /** The ids of the older tensors that could be listed. */
  #olderListed = new Set<number>();
  /** How many of the other older tensors are left, if their bytes are in doubt; else 0. */
  #inDoubt = 0;

  constructor(readonly engine: Engine) {
    this.#views = new ViewKernels(engine, this.#replacements);
  }

  attach(): void {
    const { engine } = this;
    const replace = <K extends keyof Engine>(key: K, wrap: (next: Engine[K]) => Engine[K]) =>
      this.#replacements.put(key, ownerOf(engine, key), key, wrap);

    replace("trackTensor", (next) => (tensor, backend) => {
      const { state } = engine;
      const { numBytes, numDataBuffers } = state;
      next.call(engine, tensor, backend);
      const bytes = state.numBytes - numBytes;
      const isNewData = state.numDataBuffers !== numDataBuffers;
      if (isNewData) {
        this.madeCount++;
        this.madeBytes += bytes;
      }
      if (state.scopeStack[0] !== this.#quickScope || bytes === 0) this.#addWithCare(tensor, isNewData, backend);
      else if (isNewData && (this.#views.running === null || !this.#addView(tensor, backend)))
        this.#setBytes(this.bytes + bytes);
    });
    replace("disposeTensor", (next) => (tensor) => {
      const { state } = engine;
      const { numDataBuffers } = state;
      const info = state.tensorInfo.get(tensor.dataId);
      next.call(engine, tensor);
      if (info === undefined) return;
      const isDropped = state.numDataBuffers !== numDataBuffers;
      if (isDropped) this.#setBytes(this.bytes - this.#sizes.release(info));
      const { scopeId } = tensor;
      // A variable has no scope and no record.
      if (scopeId === undefined ? this.#quickScope === null || !isVariable(tensor) : scopeId < this.#quickScopeId)
        this.#removeWithCare(tensor, info, isDropped);
    });
    replace("keep", (next) => (tensor) => {
      if (this.#attached) this.tensors.keep(tensor);
      if (this.#observers.length > 0) for (const observer of this.#observers) observer.kept?.(tensor);
      return next.call(engine, tensor);
    });
    replace("setupRegisteredKernels", (next) => () => {
      next.call(engine);
      if (this.#attached) this.#followBackend();
    });
    replace("reset", (next) => () => {
      next.call(engine);
      if (this.#attached) this.#takeStock();
    });
    this.#attached = true;
    this.#takeStock();
    this.#followBackend();
  }

  /** False if a wrapper had to stay in place. The tracker must then not be attached again. */
  detach(): boolean {
    this.#attached = false;
    this.#views.forget();
    this.tensors.clear();
    return this.#replacements.takeOff();
  }

  /** The count includes the tensors that are older than the tracker and that tfjs cannot list. */
  get count(): number {
    return this.engine.state.numTensors;
  }

  get exact(): boolean {
    return this.#inDoubt === 0;
  }

  isUnlisted({ id }: Tensor): boolean {
    return id < this.#firstId && !this.#olderListed.has(id);
  }

  toLiveTensor({ shape, dtype, variable, info, trace }: ListedTensor): LiveTensor {
    const buffer = this.#sizes.memoryOf(info);
    return { shape, dtype, variable, buffer, site: trace?.site ?? null, holder: trace?.holder ?? null };
  }

  observe(observer: TensorObserver): Undo {
    this.#observers = [...this.#observers, observer];
    this.#takeCare();
    return () => {
      this.#observers = this.#observers.filter((each) => each !== observer);
    };
  }

  #infoOf(tensor: Tensor): CountedInfo {
    return this.engine.state.tensorInfo.get(tensor.dataId) as DataInfo;
  }

  /** Sends the next tensor the careful way, which decides anew whether those after it need that. */
  #takeCare(): void {
    this.#quickScope = null;
    this.#quickScopeId = Infinity;
  }

  #followBackend(): void {
    this.#views.wrap();
    this.#countsAliases &&= this.engine.backendName !== "tensorflow";
    this.#takeCare();
  }

  #takeStock(): void {
    const { engine } = this;
    this.#sizes = new DataSizes();
    this.tensors = new TensorList(engine, () => this.#takeCare());
    this.#firstId = nextTensorId(engine);
    this.#countsAliases = true;
    const reachable = this.tensors.reachable();
    const { bytes, exact } = measureOlderTensors(engine, reachable);
    const unseenBytes = reachable.reduce((sum, [tensor, info]) => sum + this.#sizes.measure(tensor, info), 0);
    this.#olderListed = new Set(reachable.map(([{ id }]) => id));
    this.#inDoubt = exact ? 0 : Math.max(1, this.count - reachable.length);
    this.#setBytes(bytes + unseenBytes);
  }

  /** tfjs still holds the data. Where a kernel of a JavaScript backend has thrown, it does so with no tensor left. */
  #wasLastHolder(tensor: Tensor, info: CountedInfo): boolean {
    // Their making may not have been seen, so they are not counted out either.
    if (tensor.id < this.#firstId || isVariable(tensor)) return false;
    const aliases = info[ALIASES] ?? 0;
    if (aliases > 0) info[ALIASES] = aliases - 1;
    return aliases === 0;
  }

  #addView(tensor: Tensor, backend: object | undefined): boolean {
    const source = this.#views.sourceOf(tensor, backend);
    const sourceInfo = source && this.#infoOf(source);
    if (!sourceInfo) return false;
    if (tensor.dtype === "complex64") this.bytes += this.#sizes.measure(source, sourceInfo);
    this.#sizes.addView(this.#infoOf(tensor), sourceInfo);
    return true;
  }

  #addWithCare(tensor: Tensor, isNewData: boolean, backend: object | undefined): void {
    if (!this.#attached) return;
    const info = this.#infoOf(tensor);
    if (!isNewData && this.#countsAliases) info[ALIASES] = (info[ALIASES] ?? 0) + 1;
    const hasOwnMemory = isNewData && !this.#addView(tensor, backend);
    this.#setBytes(this.bytes + (hasOwnMemory ? info.bytes : 0) + this.#sizes.measure(tensor, info));
    this.tensors.add(tensor);
    if (this.#observers.length > 0) {
      if (tensor.id !== this.#lastVariableId) for (const observer of this.#observers) observer.added?.(tensor);
    } else if (this.engine.backendName === "tensorflow") {
      this.#quickScope = this.tensors.scope;
      this.#quickScopeId = this.tensors.firstScopeId;
    }
  }

  #removeWithCare(tensor: Tensor, info: DataInfo, isDropped: boolean): void {
    if (!this.#attached) return;
    if (!isDropped && this.#countsAliases && this.#wasLastHolder(tensor, info))
      this.#setBytes(this.bytes - this.#sizes.release(info));
    if (this.#observers.length > 0) for (const observer of this.#observers) observer.removed?.(tensor, info);
    if (isVariable(tensor)) {
      this.#lastVariableId = tensor.id;
      return;
    }
    this.tensors.remove(tensor);
    if (this.#inDoubt === 0 || !this.isUnlisted(tensor) || --this.#inDoubt > 0) return;

    // The last tensor that could not be listed has gone, and the doubt with it.
    const memories = new Set(this.tensors.values().map((each) => this.#sizes.memoryOf(each.info)));
    this.#setBytes([...memories].reduce((total, each) => total + each.bytes, 0));
  }

  #setBytes(bytes: number): void {
    this.bytes = bytes;
    const all = this.cells;
    for (let index = 0; index < all.length; index++) {
      const cells = all[index] as TensorCells;
      cells[0] = bytes;
      if (!((cells[1] as number) >= bytes)) cells[1] = bytes;
    }
  }
}
