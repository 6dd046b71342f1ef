// The rows of a language model on the card. It runs in a process of its own, since llama.cpp aborts on some drivers.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { writeGguf } from "../tiny-gguf.mjs";
import { near, noted, same, skipped } from "./rows.mjs";

const MIB = 2 ** 20;
const PROMPT_TOKENS = 512;
// A model of a billion parameters has these shapes.
const SHAPE = { width: 2048, layers: 16, heads: 32, hidden: 8192 };

export function* languageModel({ llama, gguf, scale }) {
  if (!llama) {
    yield skipped("a language model's tokens, memory and energy", "--llama, with a folder that has node-llama-cpp");
    return;
  }
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const [model, count] = [gguf ?? join(folder, "model.gguf"), Math.ceil(3000 * scale)];
  try {
    if (!gguf) writeGguf(model, SHAPE);
    const job = [fileURLToPath(new URL("language-job.mjs", import.meta.url)), llama, model, PROMPT_TOKENS, count];
    yield* rowsOf(JSON.parse(execFileSync(process.execPath, job, { encoding: "utf8" })), count);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function* rowsOf({ gpu, ours, client, joules, grownBytes }, count) {
  const { firstTokenMs, tokensPerSecond } = client;
  yield same("a language model's prompt tokens", PROMPT_TOKENS, ours.promptTokens);
  yield same("its output tokens", count, ours.outputTokens);
  yield near(
    "its time to the first token, ms",
    firstTokenMs,
    1000 * ours.firstToken.p50Seconds,
    Math.max(2, 0.05 * firstTokenMs),
  );
  yield near("its tokens a second", tokensPerSecond, ours.decodeTokensPerSecond.value, 0.05 * tokensPerSecond);
  if (!gpu) {
    yield skipped("its layers, memory and energy on the card", "a GPU build of node-llama-cpp");
    return;
  }
  const { weightsGpuBytes, contextsGpuBytes } = ours.memory;
  yield same("its layers on the GPU", ours.layers, ours.gpuLayers);
  yield near(
    "its weights and context on the GPU, MiB",
    grownBytes / MIB,
    (weightsGpuBytes.value + contextsGpuBytes.value) / MIB,
    (0.15 * grownBytes) / MIB,
  );
  yield near("its joules a token", joules / count, ours.joulesPerToken.value, (0.05 * joules) / count);
  yield noted("its share of the card's bandwidth", ours.bandwidthShare.value ?? ours.bandwidthShare.reason);
}
