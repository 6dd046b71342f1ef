// The tracker against a model that knows every tensor and its buffer, and learns of disposals from tfjs alone.
import fc from "fast-check";
import { GpuProfiler } from "tensorglass";
import { expect, test } from "vitest";
import { silent } from "../../support/logger.js";
import { inProcess } from "../../support/process.js";
import { describeTf, onNode, tf } from "../../support/tf.js";

const COLUMNS = 64;
// tfjs-node hands a kernel its shapes and axes as tensors of a few bytes, which the model leaves out.
const ARGUMENT_BYTES = onNode ? 32 : 0;
const ACTIONS =
  "make make compute clone reshape rows keep variable assign free free open open close close begin end census gradient";

class Model {
  all = [];
  sections = [];
  scopes = 0;

  live = () => this.all.filter(({ tensor }) => !tensor.isDisposed);

  census() {
    const [groups, counted] = [new Map(), new Set()];
    const isVariable = ({ tensor }) => tensor instanceof tf.Variable;
    for (const entry of this.live().toSorted((a, b) => isVariable(b) - isVariable(a))) {
      const key = `${isVariable(entry)} ${entry.tensor.shape}`;
      const [count, bytes] = groups.get(key) ?? [0, 0];
      groups.set(key, [count + 1, bytes + (counted.has(entry.buffer) ? 0 : entry.buffer.bytes)]);
      counted.add(entry.buffer);
    }
    const bytes = [...counted].reduce((sum, buffer) => sum + buffer.bytes, 0);
    return { count: this.live().length, bytes, groups: Object.fromEntries(groups) };
  }

  add(tensor, buffer = { bytes: 4 * tensor.size }) {
    this.all.push({ tensor, buffer });
    const now = this.census();
    for (const open of this.sections) if (now.bytes > open.peak.bytes) open.peak = now;
  }
}

const briefly = ({ count, bytes, groups }) => ({
  count,
  bytes,
  groups: Object.fromEntries(groups.map((group) => [`${group.variable} ${group.shape}`, [group.count, group.bytes]])),
});

function act(model, profiler, action, n) {
  const live = model.live();
  const { tensor, buffer } = live[n % live.length] ?? {};
  if (action === "make") model.add(tf.tensor(new Float32Array(COLUMNS * (1 + (n % 4))), [1 + (n % 4), COLUMNS]));
  if (action === "open") tf.engine().startScope(`scope ${model.scopes++}`);
  if (action === "close" && model.scopes > 0) {
    tf.engine().endScope(live.filter((_, index) => (index + n) % 3 === 0).map((entry) => entry.tensor));
    model.scopes--;
  }
  if (action === "begin")
    model.sections.push({ section: profiler.section(`s${n}`, { peakCensus: n % 2 === 0 }), peak: model.census() });
  if (action === "end" && model.sections.length > 0) {
    const [{ section, peak }] = model.sections.splice(n % model.sections.length, 1);
    const excess = section.end().tensorPeakBytes.value - peak.bytes;
    expect(excess >= 0 && excess <= ARGUMENT_BYTES, `the peak is off by ${excess}`).toBe(true);
    if (section.peakCensus() && excess === 0) expect(briefly(section.peakCensus())).toEqual(peak);
  }
  if (action === "census") expect(briefly(profiler.census(undefined, { log: false }))).toEqual(model.census());
  if (!tensor) return;

  if (action === "compute") model.add(tf.neg(tensor));
  if (action === "clone") model.add(tensor.clone(), buffer);
  if (action === "reshape") model.add(tensor.reshape(n % 2 ? [1, -1] : [-1, COLUMNS / 4]), buffer);
  if (action === "rows") model.add(tensor.slice([tensor.shape[0] - 1, 0]), buffer);
  if (action === "keep") tf.keep(tensor);
  if (action === "variable") model.add(tf.variable(tensor), buffer);
  if (action === "free") tensor.dispose();
  if (action === "gradient" && model.sections.length === 0) tf.tidy(() => void tf.grad((x) => x.exp().mean())(tensor));
  const fits = (entry) => entry.tensor instanceof tf.Variable && `${entry.tensor.shape}` === `${tensor.shape}`;
  const target = action === "assign" && live.find((entry) => fits(entry) && entry.tensor !== tensor);
  if (target) {
    target.tensor.assign(tensor);
    target.buffer = buffer;
  }
}

describeTf("the tracker", () => {
  test("equals a naive model in its peaks, censuses and censuses at the peak", () => {
    const step = fc.tuple(fc.constantFrom(...ACTIONS.split(" ")), fc.nat(50));
    const property = fc.property(fc.array(step, { minLength: 30, maxLength: 120 }), (steps) => {
      const model = new Model();
      using profiler = new GpuProfiler({ logger: silent });
      try {
        const ending = [...steps.map(() => ["end", 0]), ["census", 0]];
        for (const [action, n] of [...steps, ...ending]) act(model, profiler, action, n);
      } finally {
        for (; model.scopes > 0; model.scopes--) tf.engine().endScope();
        for (const { tensor } of model.live()) tensor.dispose();
      }
      expect(briefly(profiler.census(undefined, { log: false }))).toEqual({ count: 0, bytes: 0, groups: {} });
    });
    fc.assert(property, { seed: 5, numRuns: Number(process.env.FUZZ_RUNS ?? 300) });
  });

  test("lists more kept tensors than it takes in one batch", () => {
    using profiler = new GpuProfiler({ logger: silent });
    const kept = [];
    tf.tidy(() => {
      for (let i = 0; i < 3000; i++) tf.tidy(() => void kept.push(tf.keep(tf.scalar(i))));
      tf.dispose(kept.splice(0, 1000));
    });
    expect(briefly(profiler.census(undefined, { log: false })).groups).toEqual({ "false ": [2000, 8000] });
    tf.dispose(kept);
  });

  if (!onNode) {
    test("frees the input of a kernel that threw, which the backend still counts", () => {
      using profiler = new GpuProfiler({ logger: silent });
      const before = tf.memory().numDataBuffers;
      expect(() => tf.tidy(() => tf.sum(tf.ones([64]), 3))).toThrow();
      expect(tf.memory().numDataBuffers).toBe(before + 1);
      expect(profiler.vramSnapshot("after", { log: false }).tensorBytes.value).toBe(0);
    });

    test("keeps no undisposed tensor from the garbage collector", async () => {
      const collected = await inProcess(async ({ GpuProfiler, loadTf, logger, require }) => {
        require("node:v8").setFlagsFromString("--expose-gc");
        const [gc, tf] = [require("node:vm").runInNewContext("gc"), loadTf()];
        const profiler = new GpuProfiler({ logger });
        const makers = [
          () => tf.ones([8]),
          () => tf.tidy(() => tf.ones([8])),
          () => tf.tidy(() => tf.keep(tf.ones([8]))),
        ];
        const data = makers.map((make) => new WeakRef(make().dataId));
        tf.scalar(1).dispose();
        await new Promise((resolve) => setTimeout(resolve));
        gc();
        return [data.map((each) => each.deref() === undefined), profiler.census().count];
      });
      expect(collected).toEqual([[true, true, true], 3]);
    });
  }
});
