// What transformers.js takes for a decoder with a cache, in `models/tiny-gpt`. A letter is a token.
import { int64s, modelOf, node } from "../probe/adapters/onnxruntime/models.js";

const LETTERS = [..."abcdefghijklmnopqrstuvwxyz_"];
const [WIDTH, LAYERS] = [256, 24];

const tokens = { type: "int64", dims: ["batch_size", "length"] };
const past = ["batch_size", 1, "past_length", WIDTH];
const layers = Array.from({ length: LAYERS }, (_, n) => [
  node("MatMul", `h${n},w`, `m${n}`),
  node("Tanh", `m${n}`, `h${n + 1}`),
]);
const config = { model_type: "gpt2", n_layer: 1, n_head: 1, n_embd: WIDTH, n_positions: 2048 };

export const tinyDecoder = {
  "models/tiny-gpt/config.json": JSON.stringify(config),
  "models/tiny-gpt/generation_config.json": "{}",
  "models/tiny-gpt/tokenizer_config.json": JSON.stringify({ tokenizer_class: "GPT2Tokenizer", pad_token: "_" }),
  "models/tiny-gpt/tokenizer.json": JSON.stringify({
    added_tokens: [],
    normalizer: null,
    pre_tokenizer: null,
    post_processor: null,
    decoder: { type: "Fuse" },
    model: { type: "BPE", merges: [], vocab: Object.fromEntries(LETTERS.map((letter, id) => [letter, id])) },
  }),
  "models/tiny-gpt/onnx/model.onnx": modelOf({
    nodes: [
      node("Gather", "table,input_ids", "h0"),
      ...layers.flat(),
      node("MatMul", `h${LAYERS},out`, "logits"),
      node("Unsqueeze", "h0,axis", "fresh"),
      ...["key", "value"].map((name) =>
        node("Concat", `past_key_values.0.${name},fresh`, `present.0.${name}`, { axis: 2 }),
      ),
    ],
    inputs: {
      input_ids: tokens,
      attention_mask: tokens,
      "past_key_values.0.key": past,
      "past_key_values.0.value": past,
    },
    weights: { table: [LETTERS.length, WIDTH], w: [WIDTH, WIDTH], out: [WIDTH, LETTERS.length], axis: int64s(1) },
    outputs: { logits: {}, "present.0.key": {}, "present.0.value": {} },
  }),
};

/** One line that gives a job `generator`, a pipeline, with its `model` and `tokenizer`. `lib` is the library. */
export const LOAD_DECODER =
  `Object.assign(lib.env, { allowRemoteModels: false, localModelPath: "models", useFSCache: false });
  const generator = await lib.pipeline("text-generation", "tiny-gpt", { dtype: "fp32", session_options: { intraOpNumThreads: 1 } }), { model, tokenizer } = generator;
  const textOf = (length, seed = 1) => Array.from({ length }, () => String.fromCharCode(97 + ((seed = (seed * 48271) % 2147483647) % 26))).join("");`.replaceAll(
    "\n",
    "",
  );
