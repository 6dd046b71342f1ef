// Whose code a file is.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { toPath } from "./source-maps.js";

// tfjs's source maps name its files as they lie in its own repository.
const TFJS_FILE = /[\\/](@tensorflow|tfjs-(core|layers|converter|data|backend-\w+)[\\/]src)[\\/]/;

const ONNX_RUNTIME_FILE = /[\\/]node_modules[\\/]onnxruntime-(node|common)[^\\/]*[\\/]/;

// The copy that `tensorglass run` keeps in the user's cache.
const PRELOAD_FILE = /[\\/]tensorglass[\\/]preload-[\da-f]{16}\.cjs$/;

const ownFoldersOf = (ownRoot: string) => ["dist/", "src/"].map((folder) => join(ownRoot, folder));

/** Texts that the name of a script contains. */
export interface ScriptRules {
  own: string[];
  /** Frameworks whose JavaScript goes on after each of their native calls. */
  adapted: string[];
}

/** As much of `originOf` as the addon needs while it samples. */
export const scriptRulesOf = (ownRoot: string): ScriptRules => ({
  own: [...ownFoldersOf(ownRoot).flatMap((folder) => [folder, pathToFileURL(folder).href]), "/tensorglass/preload-"],
  adapted: ["/@tensorflow/tfjs-node", "/onnxruntime-node/"],
});

export type Origin = "user" | "library" | "framework" | "node" | "own";

const origins = new Map<string, Origin>();

/** `ownRoot` is the folder of this package, and the same at each call. */
export function originOf(name: string, ownRoot: string): Origin {
  let origin = origins.get(name);
  if (!origin) {
    const file = toPath(name);
    if (ownFoldersOf(ownRoot).some((folder) => file.startsWith(folder)) || PRELOAD_FILE.test(file)) origin = "own";
    else if (file.startsWith("node:")) origin = "node";
    // WebAssembly has no file, and is nearly always a library's.
    else if (name.startsWith("wasm://")) origin = "library";
    else if (TFJS_FILE.test(file) || ONNX_RUNTIME_FILE.test(file)) origin = "framework";
    else origin = /[\\/]node_modules[\\/]/.test(file) ? "library" : "user";
    origins.set(name, origin);
  }
  return origin;
}
