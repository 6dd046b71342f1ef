// Trains a small convolutional network on MNIST digits, with sections, hooks and TensorBoard.
import { computeMetrics, defaultHooks, fitCallback, GpuProfiler, TensorBoardHook, writeReport } from "tensorglass";
import { createModel, type Digit, flavour, loadDigits, tf, toTensors } from "./setup.js";

console.log(`Training on ${flavour}.`);

const runDir = process.argv[2] ?? `runs/mnist-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}`;
using profiler = new GpuProfiler({ runDir });
const digits = profiler.measure("load digits", () => loadDigits(1000));
const model = createModel();

const batches = (some: Digit[]) =>
  tf.data.generator(function* () {
    for (let first = 0; first < some.length; first += 20) yield toTensors(some.slice(first, first + 20));
  });

await model.fitDataset(batches(digits.slice(0, 800)), {
  epochs: 3,
  validationData: batches(digits.slice(800)),
  verbose: 0,
  callbacks: fitCallback(model, {
    profiler,
    hooks: [...defaultHooks(), new TensorBoardHook({ logDir: `${runDir}/tensorboard` })],
    healthEvery: 25,
  }),
});

{
  using _evaluation = profiler.section("evaluate");
  const losses = await computeMetrics({
    batches: batches(digits.slice(800)),
    evaluate: ({ xs, ys }) => ({
      loss: tf.metrics.categoricalCrossentropy(ys, model.predict(xs) as typeof ys),
      sources: Array.from(ys.argMax(1).dataSync(), (label) => (label % 2 ? "odd" : "even")),
    }),
  });
  console.log(losses);
}

profiler.stop();
console.log(`\n${profiler.table()}`);
console.log(`\nReport: ${writeReport(profiler.runDir)}`);
