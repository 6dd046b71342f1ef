import { existsSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toolsDir } from "../../../../scripts/steps.mjs";
import { projectOf, runIn } from "../../../support/job.js";
import { hasOnnx, onnxModules } from "../../../support/onnx.js";
import { inProcess, scratchDir } from "../../../support/process.js";
import { describeWith } from "../../../support/tools.js";
import { bytesOf, described, modelOf } from "./models.js";

export const lightModels = [join(toolsDir, "onnx/lib/python3.11/site-packages/onnx/backend/test/data/light")].find(
  existsSync,
);

const CHROMIUM = "/usr/lib/chromium";
const SWIFTSHADER = join(CHROMIUM, "vk_swiftshader_icd.json");

export const describeWebGpu = (title, body) =>
  describeWith("onnxruntime-node and Debian's chromium", hasOnnx && existsSync(SWIFTSHADER), title, body);

/** Has WebGPU run on the CPU, through Chromium's SwiftShader. */
export function webGpuEnv() {
  const folder = scratchDir();
  symlinkSync(join(CHROMIUM, "libvulkan.so.1"), join(folder, "libvulkan.so.1"));
  return { LD_LIBRARY_PATH: folder, VK_ICD_FILENAMES: SWIFTSHADER };
}

/**
 * Gives `profileOnnx` of each case, with its `table`, or else its `error`. A case has a `path` and `inputs`, or the
 * parts of a model, and may have `files` to lie beside it.
 */
export function profilesOf(ortPackage, cases, env = {}) {
  const folder = scratchDir();
  const requests = cases.map(({ path, files = {}, asBytes, sessionOptions, ...parts }, index) => {
    const file = path ?? join(folder, `${index}.onnx`);
    if (!path) writeFileSync(file, modelOf(parts));
    for (const [name, tensor] of Object.entries(files)) writeFileSync(join(folder, name), bytesOf(described(tensor)));
    const inputs = Object.entries(parts.inputs).map(([name, tensor]) => [name, described(tensor)]);
    return { file, asBytes, sessionOptions, inputs };
  });
  const scenario = async ({ profileOnnx, toTable, require, input }) => {
    const ort = require(input.ort);
    const tensorOf = ({ type, dims, values }) =>
      new ort.Tensor(type, values ?? new Array(dims.reduce((a, b) => a * b, 1)).fill(1), dims);
    const results = [];
    for (const { file, asBytes, inputs, sessionOptions } of input.requests) {
      const feeds = Object.fromEntries(inputs.map(([name, tensor]) => [name, tensorOf(tensor)]));
      const model = asBytes ? require("node:fs").readFileSync(file) : file;
      results.push(
        await profileOnnx({ ort, model, feeds, sessionOptions }).then(
          (profile) => ({ ...profile, table: toTable(profile, { by: "layer" }) }),
          (error) => ({ error: error.message }),
        ),
      );
    }
    return results;
  };
  return inProcess(scenario, { env, input: { ort: join(onnxModules, ortPackage), requests } });
}

/** A folder with `job.cjs`, which has `ort` and `ones(...dims)`, and with a file for each model. */
export function jobOf(ortPackage, models, code) {
  const folder = projectOf({
    "job.cjs": `const ort = require(${JSON.stringify(join(onnxModules, ortPackage))});
      const ones = (...dims) => new ort.Tensor(new Float32Array(dims.reduce((a, b) => a * b)).fill(1), dims);
      (async () => { ${code} })();`,
  });
  for (const [name, parts] of Object.entries(models)) writeFileSync(join(folder, `${name}.onnx`), modelOf(parts));
  return folder;
}

export const runWithOps = (folder, env = {}, flags = ["--ops"]) => runIn(folder, undefined, { flags, env });
