// The real node-llama-cpp, which `npm ci` installs in test/llama, and jobs that use it with a tiny model.
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { root } from "../../scripts/steps.mjs";
import { writeGguf } from "../../scripts/tiny-gguf.mjs";
import { projectOf, runIn } from "./job.js";
import { describeWith } from "./tools.js";

export const LLAMA_MODULES = {
  "3.21.1": join(root, "test/llama/node_modules"),
  "3.14.5": join(root, "test/llama/older/node_modules"),
};

const isInstalled = (version) => existsSync(join(LLAMA_MODULES[version], "@node-llama-cpp/linux-x64"));

export const describeLlama = (title, body) => describeWith("node-llama-cpp", isInstalled("3.21.1"), title, body);

export function onEachLlama(body) {
  for (const version of Object.keys(LLAMA_MODULES))
    describeWith(`node-llama-cpp ${version}`, isInstalled(version), `on ${version},`, () => body(version));
}

/** One line, for the top of a job. In the tiny model a character is a token, and a completion puts one before them. */
export const SET_UP = `import * as lib from "node-llama-cpp";
  const llama = await lib.getLlama({ gpu: false, build: "never", maxThreads: 1, logLevel: "disabled" });
  const load = () => llama.loadModel({ modelPath: "tiny.gguf" }), print = (value) => console.log(JSON.stringify(value));
  const complete = (contextSequence, prompt, maxTokens, more) => new lib.LlamaCompletion({ contextSequence }).generateCompletion(prompt, { maxTokens, ...more });
  const textOf = (length, seed = 1) => Array.from({ length }, () => String.fromCharCode(97 + ((seed = (seed * 48271) % 2147483647) % 26))).join("");`.replaceAll(
  "\n",
  "",
);

/** A folder with these files and `tiny.gguf`, from which the library can be loaded. */
export function llamaProject(files, { version = "3.21.1", shape = {} } = {}) {
  const folder = projectOf(files);
  unlinkSync(join(folder, "node_modules"));
  symlinkSync(LLAMA_MODULES[version], join(folder, "node_modules"));
  writeGguf(join(folder, "tiny.gguf"), shape);
  return folder;
}

/** As `llamaProject`, with a copy of the library that a test may change or add builds to. */
export function projectWithCopy(files) {
  const [folder, original] = [llamaProject(files), LLAMA_MODULES["3.21.1"]];
  const modules = join(folder, "node_modules");
  unlinkSync(modules);
  mkdirSync(join(modules, "@node-llama-cpp"), { recursive: true });
  const linked = [
    ...readdirSync(original).filter((name) => !name.endsWith("node-llama-cpp")),
    "@node-llama-cpp/linux-x64",
  ];
  for (const name of linked) symlinkSync(join(original, name), join(modules, name));
  const filter = (path) => !/\.(map|ts|bundle)$/.test(path);
  cpSync(join(original, "node-llama-cpp"), join(modules, "node-llama-cpp"), { recursive: true, filter });
  return folder;
}

/** Under `tensorglass run`. `code` begins on line 2, and `printed` is what it gave to `print`. */
export async function runLlama(code, options = {}) {
  const folder = llamaProject({ "job.mjs": `${SET_UP}\n${code}` }, options);
  const result = await runIn(folder, ["job.mjs"], options);
  const line = result.stdout.split("\n").find((each) => /^[[{]/.test(each));
  return { ...result, folder, printed: line && JSON.parse(line), tokens: result.job?.generations[0] };
}
