// Prints the µs that a token of a tiny model takes: of the job's thread, and by the clock.
import { readFileSync } from "node:fs";
import { startLlama, streamTokens } from "../verify/streaming-client.mjs";

const TOKENS = 4000;
const [modelPath, length, withProfiler] = process.argv.slice(2);

if (withProfiler) new (await import("tensorglass")).GpuProfiler();
const llama = await startLlama("test/llama", { gpu: false, maxThreads: 1 });
const sequence = (await (await llama.loadModel({ modelPath })).createContext({ contextSize: 512 })).getSequence();
const read = () => [
  Number.parseInt(readFileSync("/proc/thread-self/schedstat", "utf8"), 10) / 1000,
  1000 * performance.now(),
];

let from;
for (let round = 0; round < 3; round++) {
  if (round === 1) from = read();
  for (let n = 0; n < TOKENS / length; n++) await streamTokens(sequence, 8, Number(length));
}
console.log(JSON.stringify(read().map((micros, index) => (micros - from[index]) / (2 * TOKENS))));
