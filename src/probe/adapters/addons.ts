// Finds a framework by the native addon that it loads, without importing anything.
import { intercept } from "../../base/intercept.js";
import { loadedFiles } from "../../base/package-files.js";
import { captureFrames } from "../../base/sources/frames.js";
import { shielded } from "./shielded.js";

const CALLER_DEPTH = 40;

/** Calls back for each such addon that the thread has loaded, and for each that it loads from now on. */
export function onEachAddon(
  subject: string,
  name: RegExp,
  callback: (file: string, exports: unknown, wasLoadedEarlier: boolean) => void,
): void {
  intercept(process, "dlopen", (next) => (module, file, ...rest) => {
    next.call(process, module, file, ...rest);
    if (name.test(file)) shielded(subject, () => callback(file, (module as { exports: unknown }).exports, false));
  });
  for (const [file, exports] of loadedFiles(name)) shielded(subject, () => callback(file, exports, true));
}

/** The path or URL of the innermost such file on the stack. */
export const callerNamed = (name: RegExp): string | undefined =>
  captureFrames(CALLER_DEPTH)
    .map((frame) => frame.getFileName() ?? "")
    .find((file) => name.test(file));
