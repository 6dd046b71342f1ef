import * as tf from "@tensorflow/tfjs-node-gpu";

const conv = (name, filters, more) => tf.layers.conv2d({ name, filters, kernelSize: 3, activation: "tanh", ...more });
const model = tf.sequential({
  layers: [
    conv("conv1", 16, { inputShape: [32, 32, 3] }),
    conv("conv2", 64),
    tf.layers.globalAveragePooling2d({ name: "pool" }),
    tf.layers.dense({ name: "classes", units: 10 }),
  ],
});
model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
const [xs, ys] = [tf.ones([32, 32, 32, 3]), tf.ones([32, 10])];
for (let step = 0; step < 12; step++) await model.trainOnBatch(xs, ys);
