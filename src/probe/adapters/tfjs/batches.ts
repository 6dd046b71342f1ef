// Datasets, and the tensors that evaluating a batch leaves behind.
import type { Temporaries } from "../adapter.js";
import type { Engine, Tensor } from "./engine.js";
import { findEngine, nextTensorId } from "./engine.js";
import { isTensor } from "./tfjs-values.js";

interface Dataset {
  iterator(): Promise<AsyncIterator<unknown>>;
  forEachAsync: unknown;
}

function tensorsIn(value: unknown, seen = new Set<unknown>()): Tensor[] {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || seen.has(value)) return [];
  seen.add(value);
  return isTensor(value) ? [value] : Object.values(value).flatMap((item) => tensorsIn(item, seen));
}

/** A dataset leaves the disposal of its batches to its reader. Tensors older than the reading are the user's. */
async function* readDataset(dataset: Dataset): AsyncGenerator<unknown> {
  const firstId = nextTensorId(findEngine() as Engine);
  const iterator = await dataset.iterator();
  for (let next = await iterator.next(); !next.done; next = await iterator.next()) {
    try {
      yield next.value;
    } finally {
      for (const tensor of tensorsIn(next.value)) if (tensor.id >= firstId) tensor.dispose();
    }
  }
}

export function batchesOf(source: unknown): AsyncIterable<unknown> | null {
  const dataset = source as Dataset | undefined;
  return typeof dataset?.iterator === "function" && dataset.forEachAsync ? readDataset(dataset) : null;
}

export function beginTemporaries(): Temporaries | null {
  const engine = findEngine();
  if (!engine) return null;
  const firstId = nextTensorId(engine);
  let made: Tensor[] = [];
  engine.startScope("tensorglass");
  return {
    stopCollecting() {
      made = engine.state.activeScope?.track.filter((tensor) => !tensor.isDisposed) ?? [];
      engine.endScope(made);
    },
    dispose(result) {
      const returned = tensorsIn(result).filter((tensor) => tensor.id >= firstId);
      for (const tensor of [...made, ...returned]) if (!tensor.kept && tensor.trainable === undefined) tensor.dispose();
    },
  };
}
