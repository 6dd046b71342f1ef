// What a scenario gets as its argument, in its own process.
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import * as tensorglass from "tensorglass";
import { loadTfjs } from "../../scripts/load-tfjs.mjs";
import { controlFile, cudaJobFile, tensorFlowJobFile } from "../doubles/build.mjs";

const require = createRequire(import.meta.url);
const logs = [];
const note = (level) => (message) => logs.push(`${level}: ${message}`);

export const kit = {
  ...tensorglass,
  require,
  sleep,
  logs,
  logger: { info: note("info"), warn: note("warn"), error: note("error") },
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  /** Sends commands to the driver doubles. */
  gpu: (script) => require(controlFile).command(script),
  /** Sends commands to the double of libcupti. */
  cupti: (script) => require(cudaJobFile).command(script),
  /** Holds up the event loop, as training does. */
  block: (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  /** Blocks until `condition` holds, so that a slow machine makes a test slower and not wrong. */
  until(condition) {
    const deadline = Date.now() + 30_000;
    while (!condition()) {
      if (Date.now() > deadline) throw new Error(`never happened: ${condition}`);
      kit.block(2);
    }
  },
  /** Blocks until the sampler has made a whole call to `name` that began after now. */
  afterCall(name) {
    const calls = kit.gpu(`calls ${name}`);
    kit.until(() => kit.gpu(`calls ${name}`) >= calls + 2);
  },
  loadTfNode: () => loadTfjs(true),
  /** Has TensorFlow's CUDA build make its GPU allocator, and tfjs say that it runs there. */
  startCudaTensorFlow(limitBytes) {
    const job = require(tensorFlowJobFile);
    if (limitBytes) job.makeDevice(limitBytes);
    kit.loadTf().backend().isUsingGpuDevice = true;
    return job;
  },
  loadTf() {
    const tf = require("@tensorflow/tfjs");
    tf.enableProdMode();
    return tf;
  },
};
