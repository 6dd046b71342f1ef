// The project of someone who reads a page: tensorglass and the frameworks are installed, beside that page's own files.
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { root } from "../../scripts/steps.mjs";
import { scratchDir } from "../support/process.js";
import { sharedPath } from "../support/tools.js";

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

/** `h100Runs` maps the name that the page gives a stored run to its name among those of the H100. */
export function readerProject(page, h100Runs) {
  const folder = scratchDir();
  for (const [name, target] of Object.entries(LINKS)) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(root, target), link);
  }
  if (existsSync(filesOf(page))) cpSync(filesOf(page), folder, { recursive: true });
  for (const [name, stored] of Object.entries(h100Runs)) {
    // The folder is made anew, since the original may be read-only and `report` writes into it.
    const [from, to] = [sharedPath(`h100/runs/${stored}`), join(folder, "runs", name)];
    mkdirSync(to, { recursive: true });
    for (const file of readdirSync(from)) cpSync(join(from, file), join(to, file));
  }
  return folder;
}
