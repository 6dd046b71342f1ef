// node-llama-cpp as a streaming client sees it, by its own clock. The hardware check and the benchmarks share it.
import { createRequire } from "node:module";
import { resolve } from "node:path";

/** `project` is a folder that has the library. Nothing is downloaded or compiled. */
export async function startLlama(project, options) {
  const library = await import(createRequire(resolve(project, "package.json")).resolve("node-llama-cpp"));
  return library.getLlama({ build: "never", skipDownload: true, logLevel: "error", ...options });
}

export async function streamTokens(sequence, promptLength, count) {
  await sequence.clearHistory();
  const prompt = Array.from({ length: promptLength }, () => 260 + Math.floor(90 * Math.random()));
  const [asked, times] = [performance.now(), []];
  for await (const _ of sequence.evaluate(prompt, { yieldEogToken: true }))
    if (times.push(performance.now()) === count) break;
  return { firstTokenMs: times[0] - asked, tokensPerSecond: (1000 * (count - 1)) / (times.at(-1) - times[0]) };
}
