// Prints the percent of a core that a profiler's threads take, on a double that spends what an H100's calls cost.
import { kit } from "../../test/support/scenario-kit.mjs";
import { block, quiet, threadCpuSeconds } from "./harness.mjs";

const SECONDS = 8;
const { options, isUnderTfjs } = JSON.parse(process.argv[2]);
if (isUnderTfjs) kit.startCudaTensorFlow(2 ** 30);
const profiler = new kit.GpuProfiler({ ...quiet, ...options });
profiler.measure("warm-up", () => block(8000));
const before = threadCpuSeconds("tg-");
profiler.measure("load", () => block(1000 * SECONDS));
console.log((100 * (threadCpuSeconds("tg-") - before)) / SECONDS);
profiler.stop();
