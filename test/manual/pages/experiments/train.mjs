import * as tf from "@tensorflow/tfjs-node-gpu";
import { model, xs, ys } from "./model.mjs";

model.compile({ optimizer: tf.train.adam(Number(process.env.RATE ?? 0.01)), loss: "categoricalCrossentropy" });
await model.fit(xs, ys, { epochs: 60, batchSize: Number(process.env.BATCH ?? 32), verbose: 0 });
