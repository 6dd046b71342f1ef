// Three dense layers under Adam, the job whose slowdown is measured.
import { hasTfjsNode, loadTfjs } from "../load-tfjs.mjs";
import { spread } from "./harness.mjs";

export const tf = loadTfjs();

const OUTPUTS = 10;
const NARROW = hasTfjsNode ? 128 : 16;

/** Both run the same kernels. Tiny ones leave nearly all of a step to tfjs's own JavaScript. */
export const SIZES = { tiny: { width: NARROW, stepMs: 5 }, large: { width: 4 * NARROW, stepMs: 25 } };

export class TrainingJob {
  #batch = [];

  constructor(width, batchSize = 64) {
    const dense = (units, more) => tf.layers.dense({ units, activation: "relu", ...more });
    this.width = width;
    this.model = tf.sequential({
      layers: [dense(width, { inputShape: [width] }), dense(width), tf.layers.dense({ units: OUTPUTS })],
    });
    this.model.compile({ optimizer: tf.train.adam(1e-5), loss: "meanSquaredError" });
    this.#resize(batchSize);
  }

  /** With the batch size that makes a step last about `stepMs`. */
  static async calibrated({ width, stepMs }) {
    const job = new TrainingJob(width);
    // The step keeps getting quicker for some thousand steps, as V8 optimizes it.
    for (let round = 0; round < 20; round++) {
      const times = [];
      for (let i = 0; i < 7; i++) times.push(await job.timeSteps(Math.ceil(75 / stepMs)));
      job.#resize(Math.ceil((job.batchSize * stepMs) / spread(times).median));
    }
    return job;
  }

  step = () => this.model.trainOnBatch(...this.#batch);

  /** Milliseconds a step. The `untimed` steps come first, and pay for whatever has just started. */
  async timeSteps(count, step = this.step, untimed = 1) {
    for (let i = 0; i < untimed; i++) await step();
    const start = performance.now();
    for (let i = 0; i < count; i++) await step();
    return (performance.now() - start) / count;
  }

  /** As `timeSteps`, inside one epoch of `fit`. */
  async timeFit(count, callbacks = [], untimed = 1) {
    const data = this.#batch.map((tensor) => tensor.tile([untimed + count + 1, 1]));
    const starts = [];
    const timer = { onBatchBegin: () => void starts.push(performance.now()) };
    await this.model.fit(...data, { batchSize: this.batchSize, verbose: 0, callbacks: [timer, ...callbacks] });
    tf.dispose(data);
    return (starts.at(-1) - starts[untimed]) / count;
  }

  #resize(batchSize) {
    tf.dispose(this.#batch);
    this.batchSize = batchSize;
    this.#batch = [this.width, OUTPUTS].map((columns) => tf.randomNormal([batchSize, columns]));
  }
}
