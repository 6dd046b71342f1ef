// The training job whose slowdown the benchmarks measure.
import { hasTfjsNode, loadTfjs } from "../load-tfjs.mjs";
import { interleave, report, slowdowns, timeMs } from "./harness.mjs";

const STEP_MS = 5;

/** A three-layer network under Adam, with the batch size that makes a step last about 5 ms here. */
export async function createJob() {
  const tf = loadTfjs();
  const width = hasTfjsNode ? 128 : 16;
  const dense = (units, more) => tf.layers.dense({ units, activation: "relu", ...more });
  const model = tf.sequential({
    layers: [dense(width, { inputShape: [width] }), dense(width), tf.layers.dense({ units: 10 })],
  });
  model.compile({ optimizer: tf.train.adam(1e-5), loss: "meanSquaredError" });

  const job = { tf, model, batchSize: 64, step: () => model.trainOnBatch(job.xs, job.ys) };
  job.steps = async (count, step = job.step) =>
    (await timeMs(async () => {
      for (let i = 0; i < count; i++) await step(i);
    })) / count;
  for (let round = 0; round < 8; round++) {
    tf.dispose([job.xs, job.ys]);
    job.xs = tf.randomNormal([job.batchSize, width]);
    job.ys = tf.randomNormal([job.batchSize, 10]);
    const ms = await job.steps(100);
    if (round < 7) job.batchSize = Math.ceil((job.batchSize * STEP_MS) / ms);
  }
  return job;
}

/** Each case returns its milliseconds per step, and is compared with `plain` of the same round. */
export async function compareSteps(rounds, plain, cases, targets = {}) {
  const { plain: baseline, ...results } = await interleave(rounds, { plain, ...cases });
  report(`plain step on ${hasTfjsNode ? "tfjs-node" : "pure tfjs"}`, baseline, "ms");
  for (const [name, values] of Object.entries(results)) {
    results[name] = slowdowns(values, baseline);
    report(`slowdown: ${name}`, results[name], "%", targets[name]);
  }
  return results;
}
