import { mkdirSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { root } from "../../../scripts/steps.mjs";
import { projectOf, runIn, withSpins } from "../../support/job.js";
import { onnxModules } from "../../support/onnx.js";
import { modelOf, node } from "../adapters/onnxruntime/models.js";

export const library = JSON.stringify(join(root, "dist/index.js"));

/** Takes `x` of any number of rows of 4, and gives `y`. */
export const tinyModel = modelOf({
  nodes: [node("MatMul", "x,w", "h"), node("Relu", "h", "y")],
  inputs: { x: ["n", 4] },
  weights: { w: [4, 4] },
});

/** One line, for the top of a job. It has `ort`, and `rows(count)` to make feeds for `tiny.onnx`. */
export const setUp = (ortPackage = "onnxruntime-node", form = "require") =>
  `${form === "import" ? `import * as ort from "${ortPackage}"` : `const ort = require("${ortPackage}")`}; const rows = (count = 1) => ({ x: new ort.Tensor(new Float32Array(4 * count).fill(1), [count, 4]) });`;

/** A folder with these files and `tiny.onnx`, from which ONNX Runtime and transformers.js can be loaded. */
export function onnxProject(files) {
  const folder = projectOf({});
  unlinkSync(join(folder, "node_modules"));
  symlinkSync(onnxModules, join(folder, "node_modules"));
  for (const [name, content] of Object.entries({ "tiny.onnx": tinyModel, ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** The count of each section, by path, but for the start-up. */
export const countsOf = (sections) =>
  Object.fromEntries(sections.filter(({ path }) => path !== "start-up").map(({ path, count }) => [path, count]));

/** One line that gives a CommonJS job `serve(handler)`, which resolves to `{ ask(path, options), close() }`. */
export const SERVE =
  `const http = require("node:http"); const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
  const serve = async (handler) => { const server = http.createServer(handler);
  await new Promise((done) => server.listen(0, "127.0.0.1", done)); const { port } = server.address();
  const ask = (path, options) => new Promise((done, fail) => http.request({ host: "127.0.0.1", port, path, ...options },
  (answer) => answer.resume().on("end", () => done(answer.statusCode))).on("error", fail).end());
  return { ask, port, close: () => { server.close(); server.closeAllConnections(); } }; };`.replaceAll("\n", "");

/** A job that has `setUp` and `SERVE`, under `tensorglass run`. `code` begins on line 2. */
export const runCode = (code, { name = "onnxruntime-node", files = {}, ...options } = {}) =>
  runIn(
    onnxProject({ "job.cjs": `${setUp(name)} ${SERVE} (async () => {\n${withSpins(code)}\n})();`, ...files }),
    undefined,
    options,
  );

/** For the driver double: a card that falls idle six times. */
export const BURSTS = Array.from({ length: 12 }, (_, i) => `utilization 0 ${i % 2 ? 0 : 95} ${0.6 * i}`).join("; ");

const WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "card", "is", "idle", "busy"];
const tokens = { type: "int64", dims: ["n", "n"] };
const special = (id) => ({ id, content: WORDS[id], special: true, normalized: false, lstrip: false, rstrip: false });

/** The copy of the runtime that transformers.js loads. A process can load only one. */
export const ORT_OF_TRANSFORMERS = "./node_modules/@huggingface/transformers/node_modules/onnxruntime-node";

/** One line that gives a job `loadBert()`. */
export const LOAD_BERT = `const { env, pipeline } = require("@huggingface/transformers"); Object.assign(env, { allowRemoteModels: false, localModelPath: "models", useFSCache: false }); const loadBert = () => pipeline("feature-extraction", "tiny-bert", { dtype: "fp32" });`;

/** What transformers.js takes for a BERT, in `models/tiny-bert`. */
export const tinyBert = {
  "models/tiny-bert/config.json": JSON.stringify({ model_type: "bert" }),
  "models/tiny-bert/tokenizer_config.json": JSON.stringify({ tokenizer_class: "BertTokenizer", pad_token: "[PAD]" }),
  "models/tiny-bert/tokenizer.json": JSON.stringify({
    added_tokens: [0, 1, 2, 3].map(special),
    normalizer: null,
    pre_tokenizer: { type: "BertPreTokenizer" },
    post_processor: { type: "BertProcessing", cls: ["[CLS]", 2], sep: ["[SEP]", 3] },
    decoder: null,
    model: { type: "WordPiece", unk_token: "[UNK]", vocab: Object.fromEntries(WORDS.map((word, id) => [word, id])) },
  }),
  // It has no row for the last word, so a text with that word makes the runtime throw.
  "models/tiny-bert/onnx/model.onnx": modelOf({
    nodes: [node("Gather", "table,input_ids", "h"), node("MatMul", "h,w", "last_hidden_state")],
    inputs: { input_ids: tokens },
    weights: { table: [WORDS.length - 1, 8], w: [8, 8] },
    outputs: { last_hidden_state: {} },
  }),
};
