// A three-layer network under Adam, with the batch size that makes a step last about 5 ms. Each message runs one turn.
import { countFlops, defaultHooks, fitCallback, GpuProfiler, profileOps, TensorBoardHook } from "tensorglass";
import { hasTfjsNode, loadTfjs } from "../load-tfjs.mjs";
import { quiet, spread, timeMs } from "./harness.mjs";

const STEP_MS = 5;
const STEPS_A_TURN = 20;
const WARM_UP_TURNS = 20;

const [name, folder, givenBatchSize] = process.argv.slice(2);
const tf = loadTfjs();
const width = hasTfjsNode ? 128 : 16;
const dense = (units, more) => tf.layers.dense({ units, activation: "relu", ...more });
const model = tf.sequential({
  layers: [dense(width, { inputShape: [width] }), dense(width), tf.layers.dense({ units: 10 })],
});
model.compile({ optimizer: tf.train.adam(1e-5), loss: "meanSquaredError" });

let batchSize = Number(givenBatchSize) || 64;
const data = (rows) => [tf.randomNormal([rows, width]), tf.randomNormal([rows, 10])];
let batch = data(batchSize);
const step = () => model.trainOnBatch(...batch);

/** Each case makes the function that runs a turn. */
const turnOf = (body) => async () => {
  for (let i = 0; i < STEPS_A_TURN; i++) await body();
};

function inSections(options, afterStep = () => {}) {
  const profiler = new GpuProfiler({ ...quiet, sync: false, ...options });
  let steps = 0;
  return turnOf(async () => {
    const section = profiler.section("step");
    await step();
    section[Symbol.dispose]();
    afterStep(profiler, ++steps);
  });
}

/** One long `fit`, which pauses between turns. */
function inFit(callbackOf = () => []) {
  let [resume, turnIsOver, steps] = [null, null, 0];
  const pause = () =>
    new Promise((resolve) => {
      resume = resolve;
      turnIsOver();
    });
  const pauser = { onBatchBegin: () => (++steps % STEPS_A_TURN === 0 ? pause() : undefined) };
  const start = () =>
    model.fit(...data(500 * batchSize), {
      batchSize,
      epochs: 1e6,
      verbose: 0,
      callbacks: [pauser, callbackOf()].flat(),
    });
  return () =>
    new Promise((resolve) => {
      turnIsOver = resolve;
      (resume ?? start)();
    });
}

const withHooks = (options) => () =>
  fitCallback(model, { ...quiet, ...options, hooks: [...defaultHooks(), new TensorBoardHook({ logDir: folder })] });

const CASES = {
  "a plain loop": () => turnOf(step),
  "the same again (noise)": () => turnOf(step),
  "profiler, 10 ms": () => inSections({}),
  "profiler, 1 ms": () => inSections({ intervalMs: 1 }),
  "profiler, recording": () =>
    inSections({ runDir: folder }, (profiler, steps) => profiler.logMetrics({ loss: 1 / steps })),
  "census every 100 steps": () => inSections({}, (profiler, steps) => steps % 100 || profiler.census()),
  "the same, tracing a leak": () =>
    inSections({}, (profiler, steps) => steps % 100 || (tf.scalar(1) && profiler.census())),
  countFlops: () => () => countFlops(turnOf(step)),
  profileOps: () => () => profileOps(turnOf(step), { sync: false }),
  "tf.profile": () => () => tf.profile(turnOf(step)),
  "a plain fit": () => inFit(),
  "default hooks and TensorBoard": () => inFit(withHooks({})),
  "the same, recording": () => inFit(withHooks({ profiler: new GpuProfiler({ ...quiet, runDir: folder }) })),
};

for (let round = 0; !givenBatchSize && round < 8; round++) {
  const times = [];
  for (let i = 0; i < 7; i++) times.push((await timeMs(turnOf(step))) / STEPS_A_TURN);
  batchSize = Math.ceil((batchSize * STEP_MS) / spread(times).median);
  tf.dispose(batch);
  batch = data(batchSize);
}

const turn = CASES[name]();
for (let i = 0; i < WARM_UP_TURNS; i++) await turn();
process.on("message", async () => process.send((await timeMs(turn)) / STEPS_A_TURN));
process.on("disconnect", () => process.exit()).send(batchSize);
