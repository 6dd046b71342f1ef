// Recognizes tfjs's callback machinery on the stack by its names, since a bundle hides its files.
import { captureFrames } from "../../../base/sources/frames.js";
import { findEngine } from "./engine.js";

// Bundlers add a prefix or a suffix to keep names apart.
const CALLER_CLASS = /^_?(CallbackList|CustomCallback)(\$?\d+)?$/;
const HANDLER = /^on(Train|Epoch|Batch)(Begin|End)$/;
// A CustomCallback keeps the handlers of a plain object under these names.
const WRAPPED_HANDLER = /^((train|epoch|batch)(Begin|End)|yield)$/;

/** A minifier renames classes, but not methods. */
function isMinifiedCall(frames: NodeJS.CallSite[], index: number): boolean {
  const methodAt = (offset: number) =>
    frames[index + offset]?.getMethodName() ?? frames[index + offset]?.getFunctionName() ?? "";
  const method = methodAt(0);
  // The list calls a handler from its method of the same name, or in the ES5 build three frames below a generator.
  const inGenerator = methodAt(3) === "next";
  if (WRAPPED_HANDLER.test(method)) return inGenerator || /^(on[A-Z]|maybeWait)/.test(methodAt(1));
  return HANDLER.test(method) && (inGenerator || methodAt(1) === method);
}

export function isInTrainingCallback(): boolean {
  if (!findEngine()) return false;
  const frames = captureFrames(Number.POSITIVE_INFINITY).filter(
    (frame) => !(frame as { isAsync?(): boolean }).isAsync?.(),
  );
  return frames.some((frame, index) => CALLER_CLASS.test(frame.getTypeName() ?? "") || isMinifiedCall(frames, index));
}
