// For `tensorglass doctor`: whether the project's frameworks load, and can use the card.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { KNOWN_VERSIONS } from "../../probe/adapters/onnxruntime/known-binding.js";
import { llamaChecks } from "./llama-checks.js";
import { onnxProbeScript } from "./onnx-script.js";
import { type Check, missingLibrariesOf, probe } from "./probing.js";
import { probeScript } from "./tfjs-script.js";

function tfjsChecks(hasGpu: boolean): Check[] {
  const name = "TensorFlow.js";
  const found = probe<{ backend: string; onGpu: boolean }>(probeScript);
  if (typeof found === "string") return [{ name, ok: false, detail: found }];
  if (!found.package) return [];
  const detail = `${found.package}, backend "${found.backend}", on the ${found.onGpu ? "GPU" : "CPU"}`;
  if (found.onGpu || !hasGpu) return [{ name, ok: true, detail }];
  const fix = found.package.endsWith("-gpu")
    ? "It needs CUDA 11 and cuDNN 8 on the library path."
    : "Install @tensorflow/tfjs-node-gpu to use the card.";
  return [{ name, ok: false, detail: `${detail}. ${fix}` }];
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
  // The runtime loads its own libraries first, by their paths.
  const missing = missingLibrariesOf(file)
    ?.filter((library) => !library.startsWith("libonnxruntime"))
    .join(", ");
  if (missing === undefined) return { name, ok: false, detail: `ldd cannot list what ${file} needs.` };
  return missing
    ? { name, ok: false, detail: `It needs ${missing}. Install CUDA and cuDNN, and put them on LD_LIBRARY_PATH.` }
    : { name, ok: true, detail: "installed, with the libraries that it needs" };
}

function onnxChecks(hasGpu: boolean): Check[] {
  const name = "ONNX Runtime";
  const found = probe<{ version: string; bindingFile: string; isFollowed: boolean }>(onnxProbeScript);
  if (typeof found === "string") return [{ name, ok: false, detail: found }];
  if (!found.package) return [];
  const detail = `${found.package} ${found.version}`;
  if (!found.isFollowed) return [{ name, ok: false, detail: `${detail} cannot be profiled. ${KNOWN_VERSIONS}` }];
  return [{ name, ok: true, detail }, ...(hasGpu ? [cudaProviderCheck(found.bindingFile)] : [])];
}

const NO_FRAMEWORK: Check = {
  name: "TensorFlow.js",
  ok: false,
  detail:
    "It is not installed here, nor is onnxruntime-node or node-llama-cpp. Run this in your project. Other jobs need none.",
};

/** Of those that are installed. */
export function frameworkChecks(hasGpu: boolean): Check[] {
  const checks = [...tfjsChecks(hasGpu), ...onnxChecks(hasGpu), ...llamaChecks(hasGpu)];
  return checks.length > 0 ? checks : [NO_FRAMEWORK];
}
