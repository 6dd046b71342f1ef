import type { Engine, Tensor, Values } from "./engine.js";

export let unobserved = false;

/** Runs tensorglass's own kernels: no observer sees them, nor does the gradient tape, and they leave nothing. */
export function runAside<T>(engine: Engine, body: () => T): T {
  const before = unobserved;
  unobserved = true;
  engine.state.kernelDepth++;
  engine.startScope("tensorglass");
  try {
    return body();
  } finally {
    engine.endScope();
    engine.state.kernelDepth--;
    unobserved = before;
  }
}

/** Reads a tensor for tensorglass itself, which is no transfer of the job's. */
export function readAside(tensor: Tensor): Values {
  const before = unobserved;
  unobserved = true;
  try {
    return tensor.dataSync();
  } finally {
    unobserved = before;
  }
}
