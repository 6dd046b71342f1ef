// Prints the allocated peaks of nested sections under tfjs-node-gpu. It is a process of its own, since
// TensorFlow takes the whole card. It prints null where the folder that it is run from has no tfjs on a GPU.
import { createRequire } from "node:module";
import { GpuProfiler } from "tensorglass";

function peaks(tf) {
  const profiler = new GpuProfiler();
  const spike = (mebibytes) => tf.fill([mebibytes * 2 ** 18], 1).dispose();
  const outer = profiler.section("outer");
  spike(256);
  const inner = profiler.section("inner");
  spike(64);
  return [inner, outer].map((section) => section.end().gpu.allocatedPeakBytes);
}

let tf = null;
try {
  tf = createRequire(`${process.cwd()}/`)("@tensorflow/tfjs-node-gpu");
} catch {
  // The check is skipped.
}
console.log(JSON.stringify(tf?.backend().isUsingGpuDevice ? peaks(tf) : null));
