// Runs dist/library.js from V8's code cache, which Node 20 cannot do for a module. Compiling is over half of an import.
import { readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
import { sharedByCopies } from "../base/shared-by-copies.js";

type Library = typeof import("./library.js");

const url = new URL("./library.js", import.meta.url);
const filename = fileURLToPath(url);

/** The file is ASCII, and this decoding is a millisecond quicker than UTF-8. */
const readSource = () => readFileSync(filename, "latin1");

/** V8 checks only its own version and flags, and the source's length. */
const cacheFile = () =>
  `${filename}.${process.version}-${process.arch}-${Math.floor(statSync(filename).mtimeMs / 1000)}.cache`;

/** A cache begins with its script's path, since V8 gives that path to every stack frame, wherever the package has moved. */
const header = Buffer.from(`${filename}\0`);

/** Undefined where there is none for this path, or where the user that wrote it keeps it private. */
function readCache(): Buffer | undefined {
  try {
    const cache = readFileSync(cacheFile());
    return header.equals(cache.subarray(0, header.length)) ? cache.subarray(header.length) : undefined;
  } catch {
    return undefined;
  }
}

export function loadLibrary(): Library {
  // Jest runs a test, and its tfjs, in a context of its own. A `Script` would run outside it, and see no tensor.
  // biome-ignore lint/security/noGlobalEval: only eval compiles into the caller's context
  if (!(Script instanceof Function)) return globalThis.eval(`${readSource()}//# sourceURL=${url}`)(url.href);
  // The preload and a job's own import get the same one, so that they have one copy of the package's state.
  return sharedByCopies(`library.${filename}`, () =>
    new Script(readSource(), { filename, cachedData: readCache() }).runInThisContext()(url.href),
  );
}

/** For this version of Node. The script is run first, so that the cache has the functions that run at import. */
export function writeCodeCache(): void {
  const [file, script] = [cacheFile(), new Script(readSource(), { filename })];
  script.runInThisContext()(url.href);
  writeFileSync(`${file}.${process.pid}`, Buffer.concat([header, script.createCachedData()]));
  renameSync(`${file}.${process.pid}`, file);
}
