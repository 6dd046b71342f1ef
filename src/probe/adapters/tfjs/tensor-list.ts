// Lists the live tensors. tfjs itself lists the variables and what is inside a scope, where nearly all tensors die, so
// only those that get out have a record. A record holds no tensor and no data id, and keeps neither from the collector.
import type { DataInfo, Engine, Scope, Tensor } from "./engine.js";
import { RecordsById } from "./records-by-id.js";
import type { Trace } from "./tensor-traces.js";

export interface TensorRecord {
  readonly id: number;
  readonly shape: readonly number[];
  readonly dtype: string;
  readonly info: DataInfo;
  trace: Trace | null;
}

export interface ListedTensor extends TensorRecord {
  readonly variable: boolean;
}

// The gradient tape keeps tensors and soon disposes them, so kept ones get their records in batches.
const MAX_KEPT = 1024;

export const isVariable = (tensor: Tensor) => tensor.trainable !== undefined;

export class TensorList {
  /** The outermost scope in which a tensor was last made. What it lets out gets its record when the next one begins. */
  scope: Scope | null = null;
  /** No tensor of a scope with this id, or a later one, has a record. */
  firstScopeId = Infinity;

  #records = new RecordsById<TensorRecord>();
  /** Of tensors that have no record. */
  readonly #traces = new WeakMap<Tensor, Trace>();
  #kept: Tensor[];

  /** `changed` is told when `scope` and `firstScopeId` may have changed. */
  constructor(
    private readonly engine: Engine,
    private readonly changed: () => void,
  ) {
    this.#kept = engine.state.scopeStack.flatMap(({ track }) => track.filter(({ kept }) => kept));
    this.#catchUp();
  }

  /** It may be left out for a tensor that is made inside `scope`. */
  add(tensor: Tensor): void {
    const outermost = this.engine.state.scopeStack[0] ?? null;
    // What the gradient tape has kept in the forward pass is disposed by the end of the backward one.
    if (outermost !== this.scope) this.#catchUp(!this.engine.state.activeTape);
    if (!outermost && !isVariable(tensor)) this.#record(tensor);
  }

  keep(tensor: Tensor): void {
    // One that is kept outside any scope has a record, or is in the last scope's list.
    if (!this.engine.state.activeScope || isVariable(tensor)) return;
    if (this.#kept.push(tensor) >= MAX_KEPT) this.#catchUp();
  }

  /** It may be left out for a tensor that has no record. */
  remove(tensor: Tensor): void {
    const record = this.#records.get(tensor.id);
    if (record) this.#records.delete(record);
  }

  clear(): void {
    this.#records = new RecordsById();
    this.#kept = [];
    this.scope = null;
    this.changed();
  }

  traceOf(tensor: Tensor): Trace | null {
    return this.#records.get(tensor.id)?.trace ?? this.#traces.get(tensor) ?? null;
  }

  setTrace(tensor: Tensor, trace: Trace): void {
    const record = this.#records.get(tensor.id);
    if (record) record.trace = trace;
    else this.#traces.set(tensor, trace);
  }

  describe(tensor: Tensor, info: DataInfo): ListedTensor {
    const { id, shape, dtype } = tensor;
    return { id, shape, dtype, info, trace: this.traceOf(tensor), variable: isVariable(tensor) };
  }

  /** The live tensors that tfjs lists, with their data. */
  reachable(): [Tensor, DataInfo][] {
    const { registeredVariables, scopeStack } = this.engine.state;
    const tensors = new Set([...Object.values(registeredVariables), ...scopeStack.flatMap(({ track }) => track)]);
    return [...tensors].flatMap((tensor): [Tensor, DataInfo][] => {
      const info = this.#infoOfLive(tensor);
      return info ? [[tensor, info]] : [];
    });
  }

  /** Oldest first. */
  values(): ListedTensor[] {
    const unrecorded = this.#unrecorded().map(([tensor, info]) => this.describe(tensor, info));
    const recorded = this.#records.values().map((record) => ({ ...record, variable: false }));
    return [...recorded, ...unrecorded].sort((a, b) => a.id - b.id);
  }

  /** How many live tensors have an id of at least `from`, and below `to`. */
  countIds(from: number, to: number): number {
    const all = [...this.#unrecorded().map(([tensor]) => tensor), ...this.#records.values()];
    return all.filter(({ id }) => id >= from && id < to).length;
  }

  #unrecorded(): [Tensor, DataInfo][] {
    this.#catchUp();
    return this.reachable().filter(([{ id }]) => !this.#records.get(id));
  }

  #infoOfLive(tensor: Tensor): DataInfo | undefined {
    return tensor.isDisposed ? undefined : this.engine.state.tensorInfo.get(tensor.dataId);
  }

  #catchUp(takesKept = true): void {
    const outermost = this.engine.state.scopeStack[0] ?? null;
    if (this.scope !== outermost) {
      const track = this.scope?.track ?? [];
      for (let index = 0; index < track.length; index++) this.#record(track[index] as Tensor);
      this.scope = outermost;
      this.firstScopeId = outermost?.id ?? Infinity;
    }
    if (takesKept && this.#kept.length > 0) this.#recordKept();
    this.changed();
  }

  #recordKept(): void {
    for (const tensor of this.#kept) {
      if (this.#record(tensor) && (tensor.scopeId as number) >= this.firstScopeId)
        this.firstScopeId = this.engine.state.nextScopeId;
    }
    this.#kept = [];
  }

  /** False for a tensor that needs no record. */
  #record(tensor: Tensor): boolean {
    const info = this.#infoOfLive(tensor);
    if (!info || this.#records.get(tensor.id)) return false;
    const { id, shape, dtype } = tensor;
    this.#records.add({ id, shape, dtype, info, trace: this.#traces.get(tensor) ?? null });
    return true;
  }
}
