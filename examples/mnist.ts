// Trains a small convolutional network on MNIST digits, in sections.
import { GpuProfiler } from "tensorglass";
import { createModel, flavour, loadDigits, tf, toTensors } from "./setup.js";

console.log(`Training on ${flavour}.`);

using profiler = new GpuProfiler();
const digits = profiler.measure("load digits", () => loadDigits(2400));
const model = createModel();

for (let first = 0; first < digits.length; first += 40) {
  using _step = profiler.section("step");
  const { xs, ys } = profiler.measure("data", () => toTensors(digits.slice(first, first + 40)));
  using _train = profiler.section("train");
  const [loss] = (await model.trainOnBatch(xs, ys)) as number[];
  tf.dispose([xs, ys]);
  if (first % 400 === 0) console.log(`step ${first / 40}: loss = ${loss?.toFixed(4)}`);
}

console.log(`\n${profiler.table()}`);
