import * as tf from "@tensorflow/tfjs-node-gpu";
import { model, ys } from "./model.mjs";

const samples = Float32Array.from({ length: 256 * 32 }, Math.random);

function augment(values) {
  const noisy = values.slice();
  for (let i = 0; i < 1000 * noisy.length; i++) noisy[i % noisy.length] += (Math.random() - 0.5) / 100;
  return noisy;
}

for (const start = performance.now(); performance.now() - start < 3000; ) {
  const xs = tf.tensor(augment(samples), [256, 32]);
  await model.trainOnBatch(xs, ys);
  xs.dispose();
}
