// Wide activations and few weights, so that the gradient of relu is most of each step on a CPU too.
import * as tf from "@tensorflow/tfjs-node-gpu";

const relus = Array.from({ length: 4 }, () => tf.layers.reLU());
const model = tf.sequential({
  layers: [tf.layers.dense({ inputShape: [2], units: 1500 }), ...relus, tf.layers.dense({ units: 1 })],
});
model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
const [xs, ys] = [tf.ones([6000, 2]), tf.ones([6000, 1])];
for (let step = 0; step < 7; step++) await model.trainOnBatch(xs, ys);
