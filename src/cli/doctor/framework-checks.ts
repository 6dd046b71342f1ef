// For `tensorglass doctor`: whether the project's frameworks load, and can use the card.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { KNOWN_VERSIONS } from "../../probe/adapters/onnxruntime/known-binding.js";
import { onnxProbeScript } from "./onnx-script.js";
import { probeScript } from "./tfjs-script.js";

const PROBE_TIMEOUT_MS = 60_000;

export interface Check {
  name: string;
  ok: boolean;
  /** What was found, or the cause of the gap and its fix. */
  detail: string;
}

/** In a process of its own, since loading a framework can take the whole card, or crash. A text says why it does not load. */
function probe<Found>(script: string): (Found & { package: string | null }) | string {
  const env = { ...process.env, TF_FORCE_GPU_ALLOW_GROWTH: "true", ORT_DISABLE_TELEMETRY: "1" };
  const { stdout, signal } = spawnSync(process.execPath, ["-e", script], {
    encoding: "utf8",
    env,
    timeout: PROBE_TIMEOUT_MS,
  });
  const answer = stdout?.split("\n").findLast((line) => line.startsWith('{"package"'));
  if (!answer) return `Loading it ${signal ? `ended with ${signal}` : "failed"}. Import it in Node to see why.`;
  const found = JSON.parse(answer);
  return found.error ? `${found.package} does not load: ${found.error} Try npm rebuild ${found.package}.` : found;
}

function tfjsCheck(hasGpu: boolean): Check {
  const name = "TensorFlow.js";
  const found = probe<{ backend: string; onGpu: boolean }>(probeScript);
  if (typeof found === "string") return { name, ok: false, detail: found };
  if (!found.package)
    return {
      name,
      ok: false,
      detail:
        "It is not installed here. Run this in your project, or npm install @tensorflow/tfjs-node-gpu. Other jobs need none.",
    };
  const detail = `${found.package}, backend "${found.backend}", on the ${found.onGpu ? "GPU" : "CPU"}`;
  if (found.onGpu || !hasGpu) return { name, ok: true, detail };
  const fix = found.package.endsWith("-gpu")
    ? "It needs CUDA 11 and cuDNN 8 on the library path."
    : "Install @tensorflow/tfjs-node-gpu to use the card.";
  return { name, ok: false, detail: `${detail}. ${fix}` };
}

function cudaProviderCheck(bindingFile: string): Check {
  const name = "  CUDA provider";
  const file = join(dirname(bindingFile), "libonnxruntime_providers_cuda.so");
  if (!existsSync(file))
    return {
      name,
      ok: false,
      detail:
        'It is not installed, so a session that asks for "cuda" throws. On x64, npm rebuild onnxruntime-node downloads it. WebGPU needs none.',
    };
  const { stdout, status } = spawnSync("ldd", [file], { encoding: "utf8" });
  if (status !== 0) return { name, ok: false, detail: `ldd cannot list what ${file} needs.` };
  // The runtime loads its own libraries first, by their paths.
  const missing = [...stdout.matchAll(/(?<=\s)(?!libonnxruntime)\S+(?= => not found)/g)].join(", ");
  return missing
    ? { name, ok: false, detail: `It needs ${missing}. Install CUDA and cuDNN, and put them on LD_LIBRARY_PATH.` }
    : { name, ok: true, detail: "installed, with the libraries that it needs" };
}

/** None where it is not installed. */
function onnxChecks(hasGpu: boolean): Check[] {
  const name = "ONNX Runtime";
  const found = probe<{ version: string; bindingFile: string; isFollowed: boolean }>(onnxProbeScript);
  if (typeof found === "string") return [{ name, ok: false, detail: found }];
  if (!found.package) return [];
  const detail = `${found.package} ${found.version}`;
  if (!found.isFollowed) return [{ name, ok: false, detail: `${detail} cannot be profiled. ${KNOWN_VERSIONS}` }];
  return [{ name, ok: true, detail }, ...(hasGpu ? [cudaProviderCheck(found.bindingFile)] : [])];
}

export const frameworkChecks = (hasGpu: boolean) => [tfjsCheck(hasGpu), ...onnxChecks(hasGpu)];
