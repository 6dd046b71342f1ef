// Streams one answer under a profiler, and prints its figures beside a client's and the card's.
import { setTimeout as sleep } from "node:timers/promises";
import { GpuProfiler } from "tensorglass";
import { startLlama, streamTokens } from "./streaming-client.mjs";

const [project, modelPath, promptTokens, count] = process.argv.slice(2);

async function cardBytes() {
  const profiler = new GpuProfiler();
  await sleep(300);
  return profiler.stop().gpu.memoryUsedPeakBytes.value;
}

// The library starts at least four threads, which crawl on fewer cores.
const llama = await startLlama(project, { maxThreads: 1 });
const before = await cardBytes();
const model = await llama.loadModel({ modelPath, gpuLayers: llama.gpu ? "max" : 0 });
const sequence = (await model.createContext({ contextSize: 4096 })).getSequence();
await streamTokens(sequence, 8, 8);

const profiler = new GpuProfiler();
const section = profiler.section("answer");
const client = await streamTokens(sequence, Number(promptTokens), Number(count));
const joules = section.end().gpu.energyJoules.value;
profiler.stop();
const [ours] = profiler.generations();
console.log(JSON.stringify({ gpu: llama.gpu, ours, client, joules, grownBytes: (await cardBytes()) - before }));
await llama.dispose();
