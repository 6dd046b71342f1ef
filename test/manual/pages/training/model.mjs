// A small classifier, and points whose class is their largest coordinate among the first four.
import * as tf from "@tensorflow/tfjs-node-gpu";

export const model = tf.sequential({
  layers: [
    tf.layers.dense({ name: "hidden", inputShape: [32], units: 64, activation: "tanh" }),
    tf.layers.dense({ name: "classes", units: 4, activation: "softmax" }),
  ],
});
model.compile({ optimizer: tf.train.adam(0.01), loss: "categoricalCrossentropy", metrics: ["accuracy"] });

export const xs = tf.randomNormal([256, 32], 0, 1, "float32", 1);
export const ys = tf.tidy(() => tf.oneHot(xs.slice([0, 0], [-1, 4]).argMax(1), 4).toFloat());
