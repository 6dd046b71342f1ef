// Follows every tensor from birth to disposal, and counts each buffer once.
// It holds no tensor and no data id, so it keeps nothing from the garbage collector.

import { undoAll } from "../../base/intercept.js";
import type { Site } from "../../stacks/call-site.js";
import { nextSerial } from "../serial.js";
import type { LiveTensor, TensorCells, Undo } from "../types.js";
import { type DataInfo, type Engine, interceptEngine, type KernelCall, type Tensor } from "./engine.js";
import { measureOlderTensors } from "./older-tensors.js";
import { RecordsById } from "./records-by-id.js";
import { bytesPerElement, isView, viewSource } from "./views.js";

export interface Buffer {
  readonly bytes: number;
  holders: number;
  /** Its data is older than the tracker, so tensors that cannot be listed may hold it too. */
  readonly older: DataInfo | null;
  readonly owner: object;
}

export interface TensorRecord extends LiveTensor {
  readonly id: number;
  readonly buffer: Buffer;
  site: Site | null;
}

export interface TensorObserver {
  /** `isNew` is false for a variable that was assigned to. */
  added(record: TensorRecord, isNew: boolean): void;
  removed?(record: TensorRecord): void;
}

// A buffer is noted on tfjs's own record of the data, which a second WeakMap would cost more to mirror.
const BUFFER = Symbol("tensorglass buffer");
type StampedInfo = DataInfo & { [BUFFER]?: Buffer };

function bytesOf(tensor: Tensor, info: DataInfo): number {
  if (tensor.dtype !== "string") return tensor.size * bytesPerElement(tensor.dtype);
  try {
    return (info.backend.readSync(tensor.dataId) as Uint8Array[]).reduce(
      (total, text) => total + (text?.length ?? 0),
      0,
    );
  } catch {
    return 0; // a TensorFlow resource handle, which tfjs calls a string
  }
}

export class Tracker {
  readonly live = new RecordsById<TensorRecord>();
  bytes = 0;
  serial = 0;
  /** The cells of each watch. The array is replaced, never changed, since a watch may go while it is walked. */
  cells: TensorCells[] = [];

  readonly #undos: (() => void)[] = [];
  #observers: TensorObserver[] = [];
  /** `assign` disposes a variable and tracks it again under the same id. */
  #lastRemoved: TensorRecord | null = null;
  #generation = {};
  #unlisted = 0;
  #olderAreExact = true;
  #viewCall: KernelCall | null = null;

  constructor(readonly engine: Engine) {
    this.#undos.push(
      interceptEngine(engine, "trackTensor", (next) => (tensor, backend) => {
        const buffersBefore = engine.state.numDataBuffers;
        next.call(engine, tensor, backend);
        this.#add(tensor, engine.state.numDataBuffers > buffersBefore);
      }),
      interceptEngine(engine, "disposeTensor", (next) => (tensor) => {
        const record = this.live.get(tensor.id);
        if (!record || record.buffer.older) return this.#disposeOlder(tensor, record, next);
        next.call(engine, tensor);
        this.#remove(record);
      }),
      interceptEngine(engine, "runKernelFunc", (next) => (call) => {
        const outer = this.#viewCall;
        this.#viewCall = viewSource(call) ? call : null;
        try {
          return next.call(engine, call);
        } finally {
          this.#viewCall = outer;
        }
      }),
      interceptEngine(engine, "reset", (next) => () => {
        next.call(engine);
        this.#takeStock();
      }),
    );
    this.#takeStock();
  }

  /** The count includes the tensors that are older than the tracker and that tfjs cannot list. */
  get count(): number {
    return this.live.size + this.#unlisted;
  }

  get exact(): boolean {
    return this.#olderAreExact;
  }

  observe(observer: TensorObserver): Undo {
    this.#observers = [...this.#observers, observer];
    return () => {
      this.#observers = this.#observers.filter((each) => each !== observer);
    };
  }

  detach(): void {
    undoAll(this.#undos);
  }

  #infoOf(tensor: Tensor): StampedInfo | undefined {
    return this.engine.state.tensorInfo.get(tensor.dataId);
  }

  #takeStock(): void {
    const { state } = this.engine;
    this.#generation = {};
    this.live.clear();
    const reachable = [
      ...Object.values(state.registeredVariables),
      ...state.scopeStack.flatMap((scope) => scope.track),
    ];
    const sizes: number[] = [];
    const aliases = { count: 0, bytes: 0 };
    for (const tensor of new Set(reachable)) {
      const info = this.#infoOf(tensor);
      if (!info || tensor.isDisposed) continue;
      const { buffer } = this.#record(tensor, this.#bufferOf(tensor, info));
      if (buffer.holders === 2) {
        sizes.push(buffer.bytes);
      } else {
        aliases.count++;
        aliases.bytes += buffer.bytes;
      }
    }
    const { bytes, exact } = measureOlderTensors(this.engine, sizes, aliases);
    this.#unlisted = state.numTensors - this.live.size;
    this.#olderAreExact = exact;
    this.#setBytes(bytes);
  }

  /** Finds the buffer of data that tfjs already had. Older data gets one holder more, which goes when tfjs drops it. */
  #bufferOf(tensor: Tensor, info: StampedInfo): Buffer {
    const known = info[BUFFER];
    if (known?.owner === this.#generation) return known;
    const buffer = { bytes: bytesOf(tensor, info), holders: 1, older: info, owner: this.#generation };
    this.bytes += buffer.bytes - info.bytes; // tfjs counts no bytes for complex numbers
    info[BUFFER] = buffer;
    return buffer;
  }

  #viewedBuffer(tensor: Tensor, call: KernelCall): Buffer | undefined {
    const source = viewSource(call) as Tensor;
    const info = this.#infoOf(source);
    return info && isView(this.engine, call, source, tensor) ? this.#bufferOf(source, info) : undefined;
  }

  #record(tensor: Tensor, buffer: Buffer): TensorRecord {
    buffer.holders++;
    const { id, shape, dtype } = tensor;
    this.serial = nextSerial();
    const record = {
      id,
      shape,
      dtype,
      variable: tensor.trainable !== undefined,
      buffer,
      serial: this.serial,
      site: null,
    };
    this.live.add(record);
    return record;
  }

  #add(tensor: Tensor, dataIsNew: boolean): void {
    const info = this.#infoOf(tensor) as StampedInfo;
    let buffer = dataIsNew
      ? this.#viewCall && this.#viewedBuffer(tensor, this.#viewCall)
      : this.#bufferOf(tensor, info);
    const grown = buffer ? 0 : bytesOf(tensor, info);
    buffer ||= { bytes: grown, holders: 0, older: null, owner: this.#generation };
    info[BUFFER] = buffer;
    const record = this.#record(tensor, buffer);
    const assigned = tensor.id === this.#lastRemoved?.id;
    if (assigned) record.site = this.#lastRemoved?.site ?? null;
    if (grown > 0) this.#setBytes(this.bytes + grown);
    for (const observer of this.#observers) observer.added(record, !assigned);
  }

  #remove(record: TensorRecord): void {
    this.live.delete(record);
    if (record.variable) this.#lastRemoved = record;
    for (const observer of this.#observers) observer.removed?.(record);
    this.#release(record.buffer);
  }

  #release(buffer: Buffer): void {
    if (--buffer.holders === 0) this.#setBytes(this.bytes - buffer.bytes);
  }

  #disposeOlder(tensor: Tensor, record: TensorRecord | undefined, dispose: Engine["disposeTensor"]): void {
    const info = this.#infoOf(tensor);
    const buffer = info && this.#bufferOf(tensor, info);
    dispose.call(this.engine, tensor);
    if (record) this.#remove(record);
    if (!buffer) return;
    if (buffer.older === info && !this.#infoOf(tensor)) this.#release(buffer);
    if (record || this.#unlisted === 0 || --this.#unlisted > 0 || this.#olderAreExact) return;

    // The last tensor that could not be listed has gone, and the doubt with it.
    this.#olderAreExact = true;
    const buffers = new Set(this.live.values().map((each) => each.buffer));
    this.#setBytes([...buffers].reduce((total, each) => total + each.bytes, 0));
  }

  #setBytes(bytes: number): void {
    this.bytes = bytes;
    for (const cells of this.cells) {
      cells[0] = bytes;
      if (!((cells[1] as number) >= bytes)) cells[1] = bytes;
    }
  }
}
