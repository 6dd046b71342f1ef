// The adapter for node-llama-cpp. It never loads the library, but finds the job's copy as that loads its addon.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { Listeners } from "../../../base/listeners.js";
import { LLAMA } from "../../../format/framework-info.js";
import type { Adapter } from "../adapter.js";
import { callerNamed, onEachAddon } from "../addons.js";
import { shielded } from "../shielded.js";
import { followCalls } from "./calls.js";
import { followHoldings } from "./holdings.js";
import { type Library, NEEDED_METHODS } from "./library.js";
import { llamaState, noteUnknown, whileKnown } from "./llama-state.js";

const ADDON_FILE = /llama-addon\.node$/;
const LOADER_FILE = /^file:.*\/dist\/bindings\/getLlama\.js$/;

const loading = new Listeners();
const entries = new Set<string>();
let isPrepared = false;

function follow(library: Library, entry: string): void {
  const needed = Object.entries(NEEDED_METHODS) as [keyof typeof NEEDED_METHODS, string][];
  const missing = needed.find(([name, method]) => typeof Object(library[name]?.prototype)[method] !== "function");
  if (missing) {
    noteUnknown(`it has no ${missing[0]} with ${missing[1]}()`);
    return;
  }
  followHoldings(library);
  followCalls(library);
  llamaState.version = shielded(
    LLAMA,
    () => JSON.parse(readFileSync(new URL("../package.json", entry), "utf8")).version,
  );
}

/** `entry` is the URL of a module that the job has imported, so importing it again runs nothing. */
function attach(entry: string | undefined): void {
  if (!entry) llamaState.gap ??= `${LLAMA} is part of a bundle, so it is not profiled. Keep it external.`;
  else if (!entries.has(entry)) {
    entries.add(entry);
    import(entry).then(
      (library) => whileKnown(() => follow(library, entry)),
      () => noteUnknown("its dist/index.js cannot be imported"),
    );
  }
  if (llamaState.isLoaded) return;
  llamaState.isLoaded = true;
  loading.emit();
}

const isHelperProcess = () => process.env.TEST_BINDING_CP === "true";

function prepare(): void {
  if (isPrepared || isHelperProcess()) return;
  isPrepared = true;
  onEachAddon(LLAMA, ADDON_FILE, () => {
    const loader = callerNamed(LOADER_FILE);
    attach(loader && new URL("../index.js", loader).href);
  });
  // The library takes its addon out of require.cache again, so one that it loaded earlier shows only among the resolved paths.
  const resolved = Object.values(
    (process.getBuiltinModule("node:module") as { _pathCache?: Record<string, string> })._pathCache ?? {},
  );
  const earlier = resolved.find((file) => ADDON_FILE.test(file));
  if (earlier) shielded(LLAMA, () => attach(pathToFileURL(createRequire(earlier).resolve(LLAMA)).href));
}

export const llama: Adapter = {
  name: LLAMA,
  title: LLAMA,
  describe: () =>
    llamaState.isLoaded ? { backend: llamaState.backend, onGpu: (llamaState.backend ?? "cpu") !== "cpu" } : null,
  whenLoaded(callback) {
    prepare();
    if (!llamaState.isLoaded) return loading.add(callback);
    callback();
    return () => {};
  },
  language: { prepare, gap: () => llamaState.gap, isHelperProcess },
};
