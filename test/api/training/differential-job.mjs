// Trains in every way of differential-ways.mjs, and writes down all that the job could notice.
// Arguments: the file to write, "native" or "pure", and "fitCallback" to add one wherever a way allows it.
import { writeFileSync } from "node:fs";
import { loadTfjs } from "../../../scripts/load-tfjs.mjs";
import { WAYS } from "./differential-ways.mjs";

const [file, backend, mode] = process.argv.slice(2);
const { fitCallback } = mode === "fitCallback" ? await import("tensorglass") : {};
// tfjs yields through this function, if there is one as it loads.
globalThis.requestAnimationFrame = (resume) => {
  note("yield");
  setImmediate(resume);
};
const tf = loadTfjs(backend === "native");
const EVENTS = ["onTrainBegin", "onEpochBegin", "onBatchBegin", "onBatchEnd", "onEpochEnd", "onTrainEnd"];

function describe(value) {
  if (typeof value !== "object" || value === null) return `${typeof value} ${String(value)}`;
  if (value instanceof tf.Tensor) return `tensor ${value.isDisposed ? "disposed" : value.dataSync()}`;
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, describe(each)]));
}

let notes = [];
let tensorsBefore = 0;
const note = (...values) => void notes.push([tf.memory().numTensors - tensorsBefore, ...values.map(describe)]);

// tfjs yields by its clock, which here moves by 50 ms at each update, so that the machine's speed decides nothing.
let clock = 0;
let draws = 0;
tf.env().platform.now = () => clock;
Math.random = () => (++draws * 0.618) % 1;
const { minimize } = tf.Optimizer.prototype;
tf.Optimizer.prototype.minimize = function (...args) {
  clock += 50;
  note("update");
  return minimize.apply(this, args);
};
console.warn = note;

const dense = () => tf.layers.dense({ inputShape: [2], units: 2, kernelInitializer: "ones" });

function newModel() {
  const model = tf.sequential({ layers: [dense()] });
  model.compile({ optimizer: "adam", loss: "meanSquaredError", metrics: ["mae"] });
  return model;
}

function plain(name = "plain") {
  const handlerOf = (event) =>
    function (...args) {
      note(name, event, this.constructor.name, this.params, this.yieldEvery, ...args);
    };
  return Object.fromEntries(EVENTS.map((event) => [event, handlerOf(event)]));
}

function instance(name = "instance") {
  class Own extends tf.Callback {}
  for (const event of EVENTS) {
    Own.prototype[event] = async function (...args) {
      note(name, event, this === made, this.params, this.model?.isTraining, Object.keys(this.model ?? {}), ...args);
    };
  }
  const made = new Own();
  return made;
}

const silent = { info() {}, warn() {}, error() {} };
let followedSteps = 0;
const hooks = [{ afterStep: () => followedSteps++ }];

function ours(model, callbacks, at = 0) {
  if (!fitCallback) return callbacks;
  const callback = fitCallback(model, { logger: silent, hooks, healthEvery: 3 });
  return callbacks == null ? callback : [callbacks].flat().toSpliced(at, 0, callback);
}

const results = {};
for (const [name, way] of Object.entries(WAYS)) {
  const xs = tf.linspace(0, 1, 16).reshape([8, 2]);
  const ys = tf.oneHot([0, 1, 1, 0, 1, 0, 0, 1], 2).toFloat();
  const stream = () =>
    tf.data.generator(function* () {
      for (const first of [0, 4]) yield { xs: xs.slice(first, 4), ys: ys.slice(first, 4) };
    });
  const model = newModel();
  const base = { epochs: 2, batchSize: 3, shuffle: false, verbose: 0 };
  [notes, draws, tensorsBefore] = [[], 0, tf.memory().numTensors];
  try {
    note(await way({ tf, model, newModel, dense, xs, ys, stream, base, plain, instance, ours, note }));
  } catch (error) {
    note(error);
  }
  const inner = model.model ?? model;
  note(model.getWeights(), Reflect.ownKeys(inner), Object.getOwnPropertyDescriptor(inner, "isTraining"));
  results[name] = notes;
  tf.disposeVariables();
}
writeFileSync(file, JSON.stringify({ results, followedSteps }));
