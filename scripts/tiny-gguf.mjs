// Writes a language model with random weights as a GGUF file, for the tests, the benchmarks and the example.
// A character is a token, and the likeliest is always a small letter, so a text with no temperature never ends by itself.
import { closeSync, openSync, writeSync } from "node:fs";

const [UINT32, INT32, FLOAT32, BOOL, TEXT, LIST] = [4, 5, 6, 7, 8, 9];
const [NORMAL, UNKNOWN, CONTROL, BYTE] = [1, 2, 3, 6];
const ALIGNMENT = 32;
// A prime, so that no two rows of a matrix are the same.
const POOL_LENGTH = 1_000_003;

const VOCABULARY = [
  ["<unk>", UNKNOWN],
  ["<s>", CONTROL],
  ["</s>", CONTROL],
  ...Array.from({ length: 256 }, (_, byte) => [`<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`, BYTE]),
  ["\u2581", NORMAL],
  ...Array.from({ length: 94 }, (_, index) => [String.fromCharCode(33 + index), NORMAL]),
];

const bytesOf = (Type, value) => Buffer.from(Type.of(value).buffer);
const size = (value) => bytesOf(BigUint64Array, BigInt(value));
const word = (value) => bytesOf(Uint32Array, value);
const text = (value) => Buffer.concat([size(Buffer.byteLength(value)), Buffer.from(value)]);
const WRITERS = {
  [UINT32]: word,
  [INT32]: word,
  [FLOAT32]: (value) => bytesOf(Float32Array, value),
  [BOOL]: (value) => Buffer.of(Number(value)),
  [TEXT]: text,
};

function entry([key, type, value]) {
  const body = Array.isArray(value)
    ? [word(LIST), word(type), size(value.length), ...value.map(WRITERS[type])]
    : [word(type), WRITERS[type](value)];
  return Buffer.concat([text(key), ...body]);
}

/** Gives small numbers that are the same in each run. */
function randomWeights(scale) {
  let [state, at] = [1, 0];
  const pool = Float32Array.from({ length: POOL_LENGTH }, () => {
    state = (state * 48271) % 2147483647;
    return scale * (state / 2147483647 - 0.5);
  });
  return (length) => {
    const values = new Float32Array(length);
    for (let filled = 0; filled < length; at %= POOL_LENGTH) {
      const part = pool.subarray(at, at + length - filled);
      values.set(part, filled);
      [filled, at] = [filled + part.length, at + part.length];
    }
    return values;
  };
}

export function writeGguf(file, { width = 64, layers = 2, heads = 4, hidden = 2 * width } = {}) {
  const random = randomWeights(1.4 / Math.sqrt(width));
  const ones = (length) => new Float32Array(length).fill(1);
  const lettersOnly = (length) =>
    random(length).map((value, at) => (/^[a-z]$/.test(VOCABULARY[Math.floor(at / width)][0]) ? value : 0));
  const tensors = [
    ["token_embd", [width, VOCABULARY.length], random],
    ["output_norm", [width], ones],
    ["output", [width, VOCABULARY.length], lettersOnly],
    ...Array.from({ length: layers }, (_, layer) => [
      ...["attn_norm", "ffn_norm"].map((name) => [`blk.${layer}.${name}`, [width], ones]),
      ...["q", "k", "v", "output"].map((name) => [`blk.${layer}.attn_${name}`, [width, width], random]),
      ...["gate", "up"].map((name) => [`blk.${layer}.ffn_${name}`, [width, hidden], random]),
      [`blk.${layer}.ffn_down`, [hidden, width], random],
    ]).flat(),
  ];
  const metadata = [
    ["general.architecture", TEXT, "llama"],
    ["general.file_type", UINT32, 0],
    ["llama.context_length", UINT32, 32768],
    ["llama.embedding_length", UINT32, width],
    ["llama.block_count", UINT32, layers],
    ["llama.feed_forward_length", UINT32, hidden],
    ["llama.attention.head_count", UINT32, heads],
    ["llama.attention.head_count_kv", UINT32, heads],
    ["llama.attention.layer_norm_rms_epsilon", FLOAT32, 1e-5],
    ["llama.rope.dimension_count", UINT32, width / heads],
    ["tokenizer.ggml.model", TEXT, "llama"],
    ["tokenizer.ggml.tokens", TEXT, VOCABULARY.map(([token]) => token)],
    ["tokenizer.ggml.scores", FLOAT32, VOCABULARY.map(() => 0)],
    ["tokenizer.ggml.token_type", INT32, VOCABULARY.map(([, type]) => type)],
    ...["unknown", "bos", "eos"].map((name, id) => [`tokenizer.ggml.${name}_token_id`, UINT32, id]),
    ["tokenizer.ggml.add_bos_token", BOOL, true],
  ];

  const lengthOf = (dims) => dims.reduce((a, b) => a * b);
  let offset = 0;
  const directory = tensors.flatMap(([name, dims]) => {
    const start = offset;
    offset += 4 * lengthOf(dims);
    return [text(`${name}.weight`), word(dims.length), ...dims.map(size), word(0), size(start)];
  });
  const counts = [size(tensors.length), size(metadata.length)];
  const head = Buffer.concat([Buffer.from("GGUF"), word(3), ...counts, ...metadata.map(entry), ...directory]);
  const descriptor = openSync(file, "w");
  writeSync(descriptor, Buffer.concat([head], ALIGNMENT * Math.ceil(head.length / ALIGNMENT)));
  for (const [, dims, valuesOf] of tensors) writeSync(descriptor, valuesOf(lengthOf(dims)));
  closeSync(descriptor);
}
