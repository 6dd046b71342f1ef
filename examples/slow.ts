// A training loop that spends most of its time preparing batches. The hotspots name the function and the line.
import { GpuProfiler } from "tensorglass";
import { createModel, type Digit, loadDigits, tf, toTensors } from "./setup.js";

const weightOf = (at: number, to: number) => Math.exp(-Math.hypot((at % 28) - (to % 28), (at - to) / 28));

/** Each pixel becomes the mean of the whole image, weighted by distance: 784 × 784 steps for one digit. */
function blur({ pixels, label }: Digit): Digit {
  const blurred = [];
  for (let to = 0; to < 784; to++) {
    let sum = 0;
    for (let at = 0; at < 784; at++) sum += (pixels[at] ?? 0) * weightOf(at, to); // @slow
    blurred.push(sum / 6);
  }
  return { pixels: blurred, label };
}

using profiler = new GpuProfiler({ stacks: true });
const model = createModel();
const digits = loadDigits(40);

for (let step = 0; step < 10; step++) {
  const { xs, ys } = profiler.measure("data", () => toTensors(digits.slice(4 * step, 4 * step + 4).map(blur)));
  await profiler.measure("train", () => model.trainOnBatch(xs, ys));
  tf.dispose([xs, ys]);
}

for (const { name, file, line, seconds, path } of profiler.hotspots().slice(0, 3))
  console.log(`${seconds.toFixed(2)} s in ${name}, at ${file}:${line}, in "${path}"`);
