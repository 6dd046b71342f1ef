import * as tf from "@tensorflow/tfjs-node-gpu";
import { GpuProfiler } from "tensorglass";
import { model, xs, ys } from "./model.mjs";

const sources = Array.from({ length: 32 }, (_, index) => (index % 2 ? "books" : "web"));
const batches = tf.split(xs, 8).map((part, index) => ({ xs: part, ys: ys.slice(32 * index, 32), sources }));
const train = async (batch = batches[0]) => (await model.trainOnBatch(batch.xs, batch.ys))[0];
Object.assign(globalThis, { tf, model, xs, ys, batches, train, load: () => {} });

// Most samples make their own profiler.
let profiler;
Object.defineProperty(globalThis, "profiler", { get: () => (profiler ??= new GpuProfiler()) });
