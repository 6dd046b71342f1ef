// Jobs with one known fault each. `job(false)` has it, and `job(true)` has followed the advice.
import { join } from "node:path";
import { root } from "../../../scripts/steps.mjs";
import { OCR_MODELS, onnxModules } from "../../support/onnx.js";

const TFJS_NODE = `const tf = require(${JSON.stringify(join(root, "test/tfjs-node/node_modules/@tensorflow/tfjs-node-gpu"))});`;
const ORT = `const ort = require(${JSON.stringify(join(onnxModules, "onnxruntime-node"))});
  const load = (threads = 1) => ort.InferenceSession.create(${JSON.stringify(OCR_MODELS.detector.path)}, { intraOpNumThreads: threads });
  const image = (count, side) => ({ x: new ort.Tensor(new Float32Array(count * 3 * side * side), [count, 3, side, side]) });`;
const SLEEP = `const sleep = require("node:timers/promises").setTimeout;`;
const repeatFor = (ms) => `for (const until = Date.now() + ${ms}; Date.now() < until; )`;

/** `clients` is the body of a function in another process, which has `ask(path)`. */
const serve = (
  handler,
  clients,
) => `const server = require("node:http").createServer(${handler}).listen(0, "127.0.0.1", () => {
  const source = ${JSON.stringify(`${SLEEP} const ask = async (path) => (await fetch(process.argv[1] + path)).text(); (async () => { ${clients} })();`)};
  require("node:child_process").spawn(process.execPath, ["-e", source, "http://127.0.0.1:" + server.address().port])
    .on("exit", () => { server.close(); server.closeAllConnections(); globalThis.onEnd?.(); }); });`;

const growing = (megabytes, isKept) => `import time
kept = []
for n in range(100):
    kept.append(b"x" * ${megabytes} * 2**20)
    if ${isKept ? "False" : "True"} and n > 25: kept.pop(0)
    time.sleep(0.05)`;

/** The code in the advice of `slowOp`, which a test holds against what the report says. */
export const STEP_CURE = `tf.unregisterKernel("Step", "tensorflow"); tf.registerKernel({ kernelName: "Step", backendName: "tensorflow", kernelFunc: ({ inputs: { x }, attrs: { alpha } }) => tf.tidy(() => tf.where(x.lessEqual(0), tf.fill(x.shape, alpha, x.dtype), x.sign())) });`;

export const JOBS = {
  "the gradient of relu on the host": {
    kind: "slowOp",
    says: [/^The op Step takes \d\d% of the loop/, STEP_CURE],
    job: (mended) => `${TFJS_NODE} ${mended ? STEP_CURE : ""}
      const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [8], units: 1500, activation: "relu" }), tf.layers.dense({ units: 2 })] });
      model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
      model.fit(tf.randomUniform([3000, 8]), tf.zeros([3000, 2]), { epochs: 25, batchSize: 3000, verbose: 0, shuffle: false });`,
  },
  "a sort of all scores in each step": {
    kind: "slowOp",
    says: [/^The op TopK takes \d\d% of the loop/, "Call it less often or on less data"],
    job: (
      mended,
    ) => `${TFJS_NODE} const [w, x] = [tf.variable(tf.randomNormal([256, 512])), tf.randomNormal([256, 256])], sgd = tf.train.sgd(1e-4);
      const scores = tf.randomNormal([${mended ? 2 : 400}, 2000]);
      ${repeatFor(3000)} sgd.minimize(() => (tf.topk(scores, 2000), x.matMul(w).square().mean()));`,
  },
  "a recurrent model on one input at a time": {
    kind: "tinyOps",
    says: [/Each "predict" makes about [\d,]+ tensors, of \d+ B/, "many inputs at once"],
    job: (mended) => `${TFJS_NODE}
      const model = tf.sequential({ layers: [tf.layers.gru({ inputShape: [50, 8], units: 24, recurrentInitializer: "glorotNormal" })] });
      const x = tf.ones([${mended ? 32 : 1}, 50, 8]); ${repeatFor(3000)} model.predict(x).dispose();`,
  },
  "convolutions in plain JavaScript": {
    kind: "cpuBackend",
    says: ["computes in plain JavaScript", "Install @tensorflow/tfjs-node"],
    job: (mended) => `${mended ? TFJS_NODE : 'const tf = require("@tensorflow/tfjs");'}
      const model = tf.sequential({ layers: [tf.layers.conv2d({ inputShape: [32, 32, 3], filters: 12, kernelSize: 3 }), tf.layers.flatten(), tf.layers.dense({ units: 2 })] });
      model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
      model.fit(tf.zeros([16, 32, 32, 3]), tf.zeros([16, 2]), { epochs: 6, batchSize: 8, verbose: 0 });`,
  },
  "a pool that is sized for another machine": {
    kind: "tooManyThreads",
    says: [/^\d\d threads compete for 2 cores/, "asked for 14", "intraOpNumThreads: 2"],
    job: (mended) =>
      `${ORT} load(${mended ? 2 : 14}).then(async (session) => { const x = image(1, 192); ${repeatFor(3000)} await session.run(x); });`,
  },
  "a model on the thread that serves": {
    kind: "blockedLoop",
    says: ["GET /ping waits for it", "worker thread"],
    job: (mended) => `${ORT} const threads = require("node:worker_threads"), x = image(1, 640);
      if (!threads.isMainThread) load().then((session) => threads.parentPort.on("message", async () => (await session.run(x), threads.parentPort.postMessage(0))));
      else load().then((session) => {
        const worker = ${mended} && new threads.Worker(__filename);
        globalThis.onEnd = () => worker && worker.terminate();
        const detect = () => (worker ? (worker.postMessage(0), require("node:events").once(worker, "message")) : session.run(x));
        ${serve(
          'async ({ url }, response) => { if (url === "/detect") await detect(); response.end(); }',
          `await Promise.all(["/detect", "/ping"].map(async (path) => { ${repeatFor(4000)} await ask(path), path === "/ping" && await sleep(10); }));`,
        )} });`,
  },
  "a route whose cache stops working": {
    kind: "slowerRequests",
    says: [
      /^GET \/page got \d+(\.\d)? times slower, because its code did/,
      /most of all render \(job\.cjs:1\), by about 1\d\.\d ms/,
    ],
    job: (mended) => `function render() { SPIN(15); return "page"; } ${SLEEP} let count = 0;
      ${serve(`async (_, response) => { if (++count > 900 && ${!mended}) render(); await sleep(8); response.end(); }`, 'for (let n = 0; n < 1100; n++) await ask("/page");')}`,
  },
  "a route whose database gets slow": {
    kind: "slowerRequests",
    says: [/^GET \/page got 1\d times slower, because it waits longer/],
    job: (mended) => `${SLEEP} let count = 0;
      ${serve(`async (_, response) => response.end(await sleep(++count > 800 && ${!mended} ? 80 : 5))`, 'for (let n = 0; n < 860; n++) await ask("/page");')}`,
  },
  "a route whose database, in a section of its own, gets slow": {
    kind: "slowerRequests",
    says: [/your section "database" went from [56]\.\d+ ms to [78]\d\.\d ms a call/],
    neverSays: /Wrap each|"cache"/,
    job: (
      mended,
    ) => `${SLEEP} let count = 0; const profiler = new (require(${JSON.stringify(join(root, "dist/index.cjs"))}).GpuProfiler)();
      ${serve(`async (_, response) => response.end(await profiler.measure("cache", () => sleep(1)).then(() => profiler.measure("database", () => sleep(++count > 800 && ${!mended} ? 80 : 5))))`, 'for (let n = 0; n < 860; n++) await ask("/page");')}`,
  },
  "more clients than a pool has room for": {
    kind: "slowerRequests",
    says: [/^GET \/page got [\d.]+ times slower under more traffic/, "a pool of connections"],
    job: (
      mended,
    ) => `${SLEEP} let queue; const query = () => (queue = Promise.resolve(${mended} || queue).then(() => sleep(10)));
      ${serve("async (_, response) => response.end(await query())", `${repeatFor(4000)} await ask("/page"), await sleep(30); await Promise.all(Array.from({ length: 12 }, async () => { ${repeatFor(4000)} await ask("/page"), await sleep(30); }));`)}`,
  },
  "one large batch": {
    kind: "memoryJump",
    says: [/raised host memory by \d{3} MB, which stays/, "x float32[24,3,320,320]", "no steady leak"],
    job: (mended) => `${ORT} ${SLEEP} load().then(async (session) => { const small = image(1, 320);
      for (let n = 0; n < 60; n++) await session.run(n === 15 && ${!mended} ? image(24, 320) : small), await sleep(20); });`,
  },
  "a slow function on a quiet server": {
    kind: "slowCode",
    says: [/^render \(job\.cjs:1\) takes [89]\d% of the requests' time/],
    job: (mended) => `function render() { SPIN(15); return "page"; } let kept;
      ${serve(`(_, response) => response.end(${mended ? "kept ??= " : ""}render())`, 'for (let n = 0; n < 50; n++) await ask("/page"), await sleep(90);')}`,
  },
  "tensor ops that prepare each input": {
    kind: "slowCode",
    says: [/^shrink \(job\.cjs:3\) takes \d\d% of the loop/],
    job: (
      mended,
    ) => `${TFJS_NODE} const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [3], units: 4 })] });
      tf.node.encodeJpeg(tf.zeros([800, 800, 3], "int32")).then((file) => { let kept;
      function shrink() { return tf.tidy(() => tf.node.decodeJpeg(file).mean([0, 1]).reshape([1, 3])); }
      ${repeatFor(3000)} tf.tidy(() => model.predict(${mended ? "kept ??= tf.keep(shrink())" : "shrink()"}).dataSync()); });`,
  },
  "a Python child that leaks for five seconds": {
    kind: "hostLeak",
    says: [/^Host memory of python[\d.]* \(pid \d+\) keeps growing/],
    neverSays: /Node|GpuProfiler/,
    job: (mended) => `require("node:child_process").spawn("python3", ["-c", ${JSON.stringify(growing(8, !mended))}]);`,
  },
  "a division by zero in some predictions": {
    kind: "nonFinite",
    flags: ["--nan"],
    says: ["An op produced NaN", "job.cjs:2"],
    neverSays: /Training|learning rate/,
    job: (
      mended,
    ) => `${TFJS_NODE} const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [4], units: 2 })] });
      const normalized = (x) => x.div(x.sum()${mended ? ".maximum(1e-9)" : ""});
      for (let n = 1; n < 20; n++) tf.tidy(() => model.predict(normalized(tf.fill([1, 4], n % 7))).dataSync());`,
  },
};

/** Jobs that one change would make faster, where a run cannot tell whether that change is allowed. */
export const UNJUDGED = {
  optimizer: (mended) => `${TFJS_NODE}
    const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [784], units: 256, activation: "tanh" }), tf.layers.dense({ units: 784 })] });
    model.compile({ optimizer: "adam", loss: "meanSquaredError" });
    const x = tf.randomUniform([2048, 784]); model.fit(x, x, { epochs: ${mended ? 20 : 3}, batchSize: ${mended ? 1024 : 16}, verbose: 0, shuffle: false });`,
  loads: (mended) => `${TFJS_NODE} (async () => { let model;
    await tf.sequential({ layers: [tf.layers.dense({ inputShape: [512], units: 512 })] }).save("file://model"); const x = tf.ones([512, 512]);
    ${repeatFor(3000)} { model ??= await tf.loadLayersModel("file://model/model.json"); model.predict(x).dispose(); ${mended ? "" : "model.dispose(); model = null;"} } })();`,
};
