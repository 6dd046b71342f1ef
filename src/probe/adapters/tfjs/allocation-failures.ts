// Notices that TensorFlow could not allocate, while the tensors that fill its memory are still alive.

import type { AllocationFailure, Undo } from "../adapter-types.js";
import { shielded } from "../shielded.js";
import { type Engine, interceptEngine, whenEngineExists } from "./engine.js";

type Binding = Record<string, (a: unknown, b: unknown, c: unknown, d: unknown) => unknown>;

// Status 8 is RESOURCE_EXHAUSTED. The last is a copy to a full device.
const FAILED = /Invalid TF_Status: 8\b|OOM when allocating|Dst tensor is not initialized/;
const REQUEST = /shape ?\[([\d,]*)\] and type (\w+)/;
const ELEMENT_BYTES: Record<string, number> = { float: 4, int32: 4, int64: 8, bool: 1, uint8: 1, complex64: 8 };

function requestedBytes(message: string): number | null {
  const [, shape, type = ""] = REQUEST.exec(message) ?? [];
  const sizes = shape?.split(",").filter(Boolean) ?? [];
  return sizes.reduce((bytes, size) => bytes * Number(size), ELEMENT_BYTES[type] ?? Number.NaN) || null;
}

/** The binding's own members cannot be replaced, so the backend gets an heir of it. */
function wrapBinding(engine: Engine, observer: (failure: AllocationFailure) => void): Undo | undefined {
  const backend = engine.backendInstance as { binding?: Binding } | null | undefined;
  const binding = backend?.binding;
  // V8 compiles a bound function's target into its caller, and not one that is reached through `call`.
  const next = binding?.executeOp?.bind(binding);
  if (!backend || !binding || !next) return undefined;
  let isWatching = true;
  const executeOp: Binding[string] = (name, attributes, inputs, outputCount) => {
    try {
      return next(name, attributes, inputs, outputCount);
    } catch (error) {
      // The stack then reads as it would without this frame. tfjs throws the error again in any case.
      if (error instanceof Error) Error.captureStackTrace(error, executeOp);
      const message = String((error as Error)?.message);
      if (isWatching && FAILED.test(message))
        shielded("memory", () => observer({ message, requestedBytes: requestedBytes(message) }));
      throw error;
    }
  };
  const heir = Object.create(binding, { executeOp: { value: executeOp } });
  backend.binding = heir;
  return () => {
    isWatching = false;
    if (backend.binding === heir) backend.binding = binding;
  };
}

export function watchAllocationFailures(observer: (failure: AllocationFailure) => void): Undo {
  let unwrap: Undo | undefined;
  let stopFollowing: Undo | undefined;
  const stopWaiting = whenEngineExists((engine) => {
    unwrap = wrapBinding(engine, observer);
    stopFollowing = interceptEngine(engine, "setupRegisteredKernels", (next) => () => {
      next.call(engine);
      unwrap ??= wrapBinding(engine, observer);
    });
  });
  return () => {
    for (const undo of [stopWaiting, stopFollowing, unwrap]) undo?.();
  };
}
