// The live tensors of all frameworks, as one.
import { undoAll } from "../../base/intercept.js";
import type { TensorsCapability } from "./adapter.js";
import type { AllocationFailure, LiveTensors, TensorCells, TensorKind, TensorWatch, Undo } from "./adapter-types.js";
import { adapters } from "./registry.js";

/** NaN stands for a framework that is not loaded, so the sum is NaN only where none is. */
function sumOfLoaded(values: number[]): number {
  return values.reduce((sum, value) => (Number.isNaN(sum) ? value : sum + (value || 0)), Number.NaN);
}

class CombinedWatch implements TensorWatch {
  readonly #watches: TensorWatch[];

  constructor(capabilities: TensorsCapability[], cells: TensorCells) {
    const bytes = capabilities.map(() => Number.NaN);
    cells[0] = cells[1] = Number.NaN;
    // The peak is that of the sum, so each adapter's own peak goes nowhere.
    const cellsOf = (index: number): TensorCells => ({
      get 0() {
        return bytes[index] as number;
      },
      set 0(value) {
        bytes[index] = value;
        const total = sumOfLoaded(bytes);
        cells[0] = total;
        if (!((cells[1] as number) >= total)) cells[1] = total;
      },
      1: Number.NaN,
    });
    this.#watches = capabilities.map((tensors, index) => tensors.watch(cellsOf(index)));
  }

  get caveat(): string | null {
    return this.#watches.flatMap(({ caveat }) => caveat ?? []).join(" ") || null;
  }

  /** Whether all the bytes are on a GPU. */
  get onGpu(): boolean {
    const holding = this.#watches.filter(({ count }) => count > 0);
    return holding.length > 0 ? holding.every(({ onGpu }) => onGpu) : this.#watches.some(({ onGpu }) => onGpu);
  }

  get hasTensorFlowDevices(): boolean {
    return this.#watches.some((watch) => watch.hasTensorFlowDevices);
  }

  get count(): number {
    return sumOfLoaded(this.#watches.map(({ count }) => count));
  }

  get made(): TensorWatch["made"] {
    const all = this.#watches.flatMap(({ made }) => made ?? []);
    const sum = (key: "count" | "bytes") => sumOfLoaded(all.map((made) => made[key]));
    return all.length > 0 ? { count: sum("count"), bytes: sum("bytes") } : null;
  }

  mark(): unknown[] {
    return this.#watches.map((watch) => watch.mark());
  }

  countMadeBetween(from: unknown[], to: unknown[]): number {
    return this.#watches.reduce((sum, watch, index) => sum + watch.countMadeBetween(from[index], to[index]), 0);
  }

  list(marks?: readonly unknown[][]): LiveTensors | null {
    const lists = this.#watches.flatMap((watch, index) => watch.list(marks?.map((mark) => mark[index])) ?? []);
    if (lists.length === 0) return null;
    return {
      tensors: lists.flatMap(({ tensors }) => tensors),
      count: sumOfLoaded(lists.map(({ count }) => count)),
      bytes: sumOfLoaded(lists.map(({ bytes }) => bytes)),
    };
  }

  traceAll(): Undo {
    const undos = this.#watches.map((watch) => watch.traceAll());
    return () => undoAll(undos);
  }

  traceEscapes(isSuspect: (tensor: TensorKind) => boolean): Undo {
    const undos = this.#watches.map((watch) => watch.traceEscapes(isSuspect));
    return () => undoAll(undos);
  }

  /** Frameworks peak at different moments, so the list is that of the one with the highest peak. */
  watchPeak(): ReturnType<TensorWatch["watchPeak"]> {
    const peaks = this.#watches.flatMap((watch) => watch.watchPeak() ?? []);
    if (peaks.length === 0) return null;
    return {
      list: () => peaks.map((peak) => peak.list()).reduce((most, each) => (each.bytes > most.bytes ? each : most)),
      stop: () => undoAll(peaks.map(({ stop }) => stop)),
    };
  }

  release(): void {
    for (const watch of this.#watches) watch.release();
  }
}

export function watchTensors(cells: TensorCells): TensorWatch {
  const capabilities = adapters().flatMap(({ tensors }) => tensors ?? []);
  const [only] = capabilities;
  // The cells are written for every tensor, so a lone adapter gets them directly.
  return only && capabilities.length === 1 ? only.watch(cells) : new CombinedWatch(capabilities, cells);
}

export function watchAllocationFailures(observer: (failure: AllocationFailure) => void): Undo {
  const undos = adapters().flatMap(({ tensors }) => tensors?.watchAllocationFailures?.(observer) ?? []);
  return () => undoAll(undos);
}

/**
 * Runs `body` and hands its result to `read`. Then it disposes what the body made before its first `await`, and the
 * new tensors in the result. Nothing is collected across an `await`, where it would catch other tasks' tensors.
 */
export async function withTemporaries<T, U>(body: () => T, read: (result: Awaited<T>) => U): Promise<U> {
  const collections = adapters().flatMap(({ tensors }) => tensors?.beginTemporaries?.() ?? []);
  let result: Awaited<T> | undefined;
  try {
    let pending: T;
    try {
      pending = body();
    } finally {
      for (const collection of collections) collection.stopCollecting();
    }
    result = await pending;
    return read(result);
  } finally {
    for (const collection of collections) collection.dispose(result);
  }
}
