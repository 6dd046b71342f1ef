// For `tensorglass doctor`: which build of node-llama-cpp loads, and why not the one for the GPU.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { LLAMA } from "../../format/framework-info.js";
import { KNOWN_VERSIONS, NEEDED_METHODS } from "../../probe/adapters/llama/library.js";
import { type Check, missingLibrariesOf, probe } from "./probing.js";

const CUDA_PACKAGE = `@node-llama-cpp/linux-${process.arch}-cuda`;

interface Found {
  version: string;
  isFollowed: boolean;
  gpu: string | false;
  /** Of the CUDA build, where that is installed. */
  cudaEntry: string | null;
}

// With these options the library neither downloads nor compiles anything.
const script = `
const entry = find("${LLAMA}");
if (!entry) return;
found.package = "${LLAMA}";
const library = await import(require("node:url").pathToFileURL(entry));
found.version = require(require("node:path").join(entry, "../../package.json")).version;
found.isFollowed = Object.entries(${JSON.stringify(NEEDED_METHODS)}).every(([name, method]) => library[name]?.prototype[method]);
found.cudaEntry = find("${CUDA_PACKAGE}", entry);
found.gpu = (await library.getLlama({ build: "never", skipDownload: true, progressLogs: false })).gpu;
`;

function whyNotCuda(cudaEntry: string | null): string {
  const chosen = process.env.NODE_LLAMA_CPP_GPU;
  if (chosen && chosen !== "auto" && chosen !== "cuda")
    return `NODE_LLAMA_CPP_GPU is "${chosen}". Unset it to use CUDA.`;
  if (!cudaEntry)
    return `${CUDA_PACKAGE} is not installed. It is an optional dependency, so install again without --omit=optional.`;
  const bins = join(cudaEntry, "../../bins");
  const files = readdirSync(bins, { recursive: true, encoding: "utf8" });
  const missing = files
    .filter((file) => /(cuda[^/]*\.so|\.node)$/.test(file))
    .flatMap((file) => missingLibrariesOf(join(bins, file)) ?? [])
    .filter((library) => !files.some((file) => file.endsWith(library)));
  return missing.length > 0
    ? `It needs ${[...new Set(missing)].join(", ")}. Install that version of CUDA, and put it on LD_LIBRARY_PATH.`
    : "It is installed, with the libraries that it needs, but the library did not take it. npx --no node-llama-cpp inspect gpu says more.";
}

export function llamaChecks(hasGpu: boolean): Check[] {
  const found = probe<Found>(script);
  if (typeof found === "string") return [{ name: LLAMA, ok: false, detail: found }];
  if (!found.package) return [];
  const { version, isFollowed, gpu, cudaEntry } = found;
  const build = `${version}, with its ${gpu || "CPU"} build`;
  return [
    { name: LLAMA, ok: isFollowed, detail: isFollowed ? build : `${version} cannot be profiled. ${KNOWN_VERSIONS}` },
    ...(hasGpu && gpu !== "cuda" ? [{ name: "  CUDA build", ok: false, detail: whyNotCuda(cudaEntry) }] : []),
  ];
}
