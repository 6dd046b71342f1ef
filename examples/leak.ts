// A training loop that forgets to dispose a prediction. The third census names the line.
import { GpuProfiler } from "tensorglass";
import { createModel, loadDigits, tf, toTensors } from "./setup.js";

using profiler = new GpuProfiler();
const model = createModel();
const { xs, ys } = toTensors(loadDigits(4));

for (let step = 1; step <= 15; step++) {
  using _ = profiler.section("step");
  await model.trainOnBatch(xs, ys);
  const scores = model.predict(xs); // @leaks
  tf.tidy(() => tf.argMax(scores as typeof xs, 1).dataSync());
  if (step % 5 === 0) profiler.census(`step ${step}`, { top: 3, topGrowth: 3 });
}

for (const leak of profiler.leaks()) console.log(`"${leak.path}" leaks ${leak.bytesPerStep} bytes a step.`);
