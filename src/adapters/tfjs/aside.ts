import type { Engine } from "./engine.js";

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
