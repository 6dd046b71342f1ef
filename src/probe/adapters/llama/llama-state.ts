// What is known of node-llama-cpp in this thread as a whole.
import { LLAMA } from "../../../format/framework-info.js";
import { KNOWN_VERSIONS } from "./library.js";

export const llamaState = {
  isLoaded: false,
  version: null as string | null,
  /** Null until a model is loaded. */
  backend: null as string | null,
  /** Why it is not followed. */
  gap: null as string | null,
};

export function noteUnknown(how: string): void {
  llamaState.gap ??= `This version of ${LLAMA} is not profiled: ${how}. ${KNOWN_VERSIONS}`;
}

/** Runs `observe`, which reads the library's objects. If it throws, they are not as expected, and nothing more is followed. */
export function whileKnown<T>(observe: () => T): T | undefined {
  if (llamaState.gap) return undefined;
  try {
    return observe();
  } catch (error) {
    noteUnknown(`its objects are not as expected (${String(error).split("\n")[0]?.slice(0, 120)})`);
    return undefined;
  }
}
