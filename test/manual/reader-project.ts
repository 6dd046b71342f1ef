// The project of someone who reads a page: tensorglass and the frameworks are installed, beside that page's own files.
import { cpSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { root } from "../../scripts/steps.mjs";
import { scratchDir } from "../support/process.js";

const LINKS = {
  tensorglass: ".",
  ".bin/tensorglass": "dist/cli.js",
  "@tensorflow/tfjs": "node_modules/@tensorflow/tfjs",
  "@tensorflow/tfjs-node-gpu": "test/tfjs-node/node_modules/@tensorflow/tfjs-node-gpu",
  "onnxruntime-node": "test/onnxruntime/node_modules/onnxruntime-node",
  "@huggingface/transformers": "test/onnxruntime/node_modules/@huggingface/transformers",
  "node-llama-cpp": "test/llama/node_modules/node-llama-cpp",
  express: "test/routers/node_modules/express",
};

/** `docs/reference/api.md` has its files in `pages/reference-api`. */
export const filesOf = (page) =>
  join(
    root,
    "test/manual/pages",
    page
      .replace(/^docs\/|\.md$/g, "")
      .replace("/", "-")
      .toLowerCase(),
  );

export function readerProject(page) {
  const folder = scratchDir();
  for (const [name, target] of Object.entries(LINKS)) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(root, target), link);
  }
  if (existsSync(filesOf(page))) cpSync(filesOf(page), folder, { recursive: true });
  return folder;
}
