// Finds the user's own libcupti, and tries it in a child process, since one real version crashes on its first call.
import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { Fault } from "../addon/addon.js";
import type { KernelAccount } from "../addon/kernel-types.js";
import { native } from "../addon/load.js";
import { describeFault } from "./driver-faults.js";

const FILE = /^libcupti\.so(\.\d+)*$/;
const START_SECONDS = 10;
const MAX_TRIED = 4;
const HOW_TO_GET =
  "CUPTI comes with the CUDA toolkit, as conda's cuda-cupti, and as pip's nvidia-cuda-cupti-cu12. Put its folder on LD_LIBRARY_PATH, or its file in TENSORGLASS_CUPTI.";

type Found = { library: string; error: null } | { library: null; error: string };

/** Newest first. */
function entriesOf(folder: string, pattern: RegExp): string[] {
  try {
    const names = readdirSync(folder).filter((name) => pattern.test(name));
    return names
      .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
      .map((name) => realpathSync(join(folder, name)));
  } catch {
    return [];
  }
}

function candidates(): string[] {
  const { TENSORGLASS_CUPTI, LD_LIBRARY_PATH = "", CUDA_HOME, CUDA_PATH, CONDA_PREFIX, VIRTUAL_ENV } = process.env;
  // Two copies in one process may clash, so one that is loaded is the only choice.
  const loaded = /\/.*\/libcupti\.so[.\d]*$/m.exec(readFileSync("/proc/self/maps", "utf8"))?.[0];
  if (loaded || TENSORGLASS_CUPTI) return [loaded ?? (TENSORGLASS_CUPTI as string)];
  const toolkits = [CUDA_HOME, CUDA_PATH, "/usr/local/cuda", ...entriesOf("/usr/local", /^cuda-/)];
  const ofPip = [CONDA_PREFIX, VIRTUAL_ENV, "/usr/local"].flatMap((root) =>
    root ? entriesOf(join(root, "lib"), /^python3/) : [],
  );
  const folders = [
    ...LD_LIBRARY_PATH.split(":"),
    ...toolkits.flatMap((root) => (root ? [join(root, "extras/CUPTI/lib64"), join(root, "lib64")] : [])),
    CONDA_PREFIX && join(CONDA_PREFIX, "lib"),
    ...ofPip
      .flatMap((python) =>
        ["site", "dist"].flatMap((kind) => entriesOf(join(python, `${kind}-packages/nvidia`), /^(cuda_cupti|cu\d+)$/)),
      )
      .map((folder) => join(folder, "lib")),
    ...entriesOf("/usr/lib", /-linux-gnu$/),
    "/usr/lib64",
  ];
  return [...new Set(folders.flatMap((folder) => (folder ? entriesOf(folder, FILE) : [])))].slice(0, MAX_TRIED);
}

/** Null where it works. A fault is CUPTI's own answer, and a text is about the file. */
function whyUnusable(library: string, addonFile: string): Fault | string | null {
  // It leaves at once, since CUPTI's own teardown proves nothing.
  const script = `const [, addon, library] = process.argv;
    fs.writeSync(3, JSON.stringify(require(addon).tryCupti(library, ${START_SECONDS}))); process.kill(process.pid, "SIGKILL");`;
  const { output, signal, error } = process
    .getBuiltinModule("node:child_process")
    .spawnSync(process.execPath, ["-e", script, addonFile, library], {
      env: { ...process.env, NODE_OPTIONS: "" },
      stdio: ["ignore", "ignore", "ignore", "pipe"],
      timeout: 1500 * START_SECONDS,
      killSignal: "SIGKILL",
    });
  const answer = String(output?.[3] ?? "");
  if (!answer)
    return signal && !error
      ? `It crashed with ${signal} when it was tried. Install another version.`
      : `It could not be tried: ${error?.message ?? "no answer"}.`;
  const fault: Fault | string | null = JSON.parse(answer);
  return typeof fault === "string" ? `It does not load: ${fault.replace(`${library}: `, "")}.` : fault;
}

function search(): Found {
  const loaded = native();
  if (!loaded.addon) return { library: null, error: loaded.error };
  const reasons: string[] = [];
  let hasAnswered = false;
  try {
    for (const library of candidates()) {
      const reason = whyUnusable(library, loaded.file);
      if (reason === null) return { library, error: null };
      hasAnswered ||= typeof reason !== "string";
      reasons.push(`${library}: ${typeof reason === "string" ? reason : describeFault(reason)}`);
    }
  } catch (error) {
    reasons.push(`No libcupti could be tried: ${(error as Error).message}.`);
  }
  const advice = hasAnswered ? "" : ` ${HOW_TO_GET}`;
  return { library: null, error: `${reasons.join(" ") || "No libcupti was found."}${advice}` };
}

let found: Found | undefined;

export function findCupti(): Found {
  found ??= search();
  return found;
}

/** The account, or why there is none. */
export function openKernelAccount(): KernelAccount | string {
  const { library, error } = findCupti();
  const opened = library === null ? error : native().addon?.openKernelAccount(library, START_SECONDS);
  if (typeof opened !== "object") return opened as string;
  if (!("code" in opened)) return opened;
  // A library that hangs must not hold up each later profiler too.
  found = { library: null, error: describeFault(opened) };
  return found.error;
}
