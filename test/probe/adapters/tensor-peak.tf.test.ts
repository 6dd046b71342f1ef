import fc from "fast-check";
import { GpuProfiler } from "tensorglass";
import { expect, test } from "vitest";
import { silent } from "../../support/logger.js";
import { inProcess, runNode, scratchDir } from "../../support/process.js";
import { describeTf, disposeAfterEachTest, engineIsWrapped, onNode, tf } from "../../support/tf.js";

const MiB = 2 ** 20;
const start = () => new GpuProfiler({ logger: silent });
const mebibytes = (count, shape = [count * 2 ** 18]) => tf.tensor(new Float32Array(count * 2 ** 18), shape);
const peakOf = (span) => span.summary().tensorPeakBytes;
// tfjs-node passes shapes and axes to TensorFlow as tensors of a few bytes.
const inMiB = (span) => Math.round(peakOf(span).value / 1024) / 1024;
const liveMiB = (profiler) => profiler.measure("now", inMiB);

describeTf("the peak of live tensors", () => {
  disposeAfterEachTest();

  test("includes tensors freed again inside tidy, and an inner profiler leaves the outer its own", () => {
    using outer = start();
    tf.tidy(() => void mebibytes(8));
    using inner = start();
    tf.tidy(() => void mebibytes(2));
    expect([peakOf(outer), peakOf(inner)]).toEqual(
      [8, 2].map((n) => ({ value: n * MiB, quality: "measured", reason: null })),
    );
  });

  test.each([
    ["clone", (x) => x.clone()],
    ["reshape", (x) => x.reshape([-1])],
    ["expandDims", (x) => x.expandDims(1)],
    ["cast to the same type", (x) => x.cast("float32")],
    ["whole slice", (x) => x.slice([0, 0])],
    ["slice of rows", (x) => x.slice([8, 0], [256, -1])],
    ["split of rows", (x) => tf.split(x, 2)],
    ["variable", (x) => tf.variable(x)],
  ])("counts the buffer behind a %s once, for as long as either lives", (_, view) => {
    using profiler = start();
    const x = mebibytes(4, [1024, 1024]);
    const y = view(x);
    x.dispose();
    expect([inMiB(profiler), liveMiB(profiler)]).toEqual([4, 4]);
    tf.dispose(y);
    expect(liveMiB(profiler)).toBe(0);
  });

  test.each([
    ["transpose", (x) => x.transpose(), 8],
    ["slice of columns", (x) => x.slice([0, 0], [-1, 512]), 6],
    ["cast to bool", (x) => x.cast("bool"), 5],
  ])("counts a %s as the copy that it is", (_, copy, expected) => {
    using profiler = start();
    copy(mebibytes(4, [1024, 1024]));
    expect(liveMiB(profiler)).toBe(expected);
  });

  if (onNode)
    test("takes for a view only what adds no resident memory in TensorFlow", () => {
      using profiler = start();
      const x = tf.ones([1, 4096, 4096]).add(1);
      const rows = x.reshape([4096, 4096]);
      const pair = tf.concat([x, x]);
      const ops = {
        tile: () => x.tile([1, 1, 1]),
        stack: () => tf.stack([x]),
        unstack: () => tf.unstack(x.reshape([4, -1])),
        trivialTranspose: () => x.transpose([1, 0, 2]),
        transpose: () => x.transpose([0, 2, 1]),
        sum: () => x.sum(0),
        mean: () => x.mean(0),
        min: () => x.min(0),
        max: () => x.max(0),
        prod: () => x.prod(0),
        pad: () =>
          rows.pad([
            [0, 0],
            [0, 0],
          ]),
        addN: () => tf.addN([x]),
        rows: () => rows.slice([1, 0], [4000, -1]),
        unalignedRange: () => x.reshape([-1]).slice(1, 16_000_000),
        stridedRows: () => tf.stridedSlice(rows, [1, 0], [4000, 4096], [1, 1]),
        stridedFirstAxis: () => tf.stridedSlice(rows, [1], [4000], [1]),
        stridedColumns: () => tf.stridedSlice(rows, [0, 1], [4096, 4000], [1, 1]),
        stridedBackwards: () => tf.stridedSlice(rows, [4000, 0], [1, 4096], [-1, 1]),
        stridedShrunk: () => tf.stridedSlice(pair, [1], [2], [1], 0, 0, 0, 0, 1),
        stridedRange: () => tf.stridedSlice(x.reshape([-1]), [-16_000_000], [-16], [1]),
        stridedUnalignedRange: () => tf.stridedSlice(x.reshape([-1]), [1], [16_000_001], [1]),
        reversed: () => tf.reverse(x),
      };
      for (const [name, op] of Object.entries(ops)) {
        const [counted, resident] = [liveMiB(profiler), process.memoryUsage.rss()];
        const result = tf.tidy(op);
        const copied = process.memoryUsage.rss() - resident > 40 * MiB;
        expect([name, liveMiB(profiler) - counted > 40]).toEqual([name, copied]);
        tf.dispose(result);
      }
    });

  test("follows a variable through assign", () => {
    using profiler = start();
    const variable = tf.tidy(() => tf.variable(mebibytes(1)));
    for (let i = 0; i < 3; i++) tf.tidy(() => variable.assign(mebibytes(1)));
    expect([inMiB(profiler), liveMiB(profiler)]).toEqual([2, 1]);
  });

  test("equals a naive model for any mix of tensors, views and overlapping sections", () => {
    const step = fc.tuple(fc.constantFrom("make", "make", "view", "free", "begin", "end"), fc.nat(50));
    const property = fc.property(fc.array(step, { minLength: 20, maxLength: 80 }), (steps) => {
      const profilers = [start(), start()];
      const [tensors, open] = [[], []];
      const take = (list, n) => list.splice(n % list.length, 1)[0];
      for (const [action, n] of [...steps, ...steps.map(() => ["end", 0])]) {
        const source = tensors[n % tensors.length];
        if (action === "make")
          tensors.push({ tensor: tf.tensor(new Float32Array(n + 1)), buffer: { bytes: 4 * n + 4 } });
        if (action === "view" && source) tensors.push({ ...source, tensor: source.tensor.clone() });
        if (action === "free" && source) take(tensors, n).tensor.dispose();
        if (action === "begin") open.push({ section: profilers[n % 2].section(`s${n % 5}`), peak: 0 });
        const bytes = [...new Set(tensors.map((each) => each.buffer))].reduce((sum, each) => sum + each.bytes, 0);
        for (const each of open) each.peak = Math.max(each.peak, bytes);
        if (action === "end" && open.length > 0) {
          const { section, peak } = take(open, n);
          expect(section.end().tensorPeakBytes.value).toBe(peak);
        }
      }
      for (const each of tensors) each.tensor.dispose();
      for (const profiler of profilers) profiler.stop();
    });
    fc.assert(property, { seed: 3, numRuns: 150 });
  });

  test("leaves the engine as it was when the last profiler stops, in any order", () => {
    const before = { ...tf.engine() };
    const [first, second] = [start(), start()];
    first.stop();
    mebibytes(1);
    expect(second.stop().tensorPeakBytes.value).toBe(MiB);
    expect(Object.keys(tf.engine())).toEqual(Object.keys(before));
    expect(engineIsWrapped()).toBe(false);
  });
});

describeTf("tensors older than the profiler", () => {
  test("count from the start, a shared buffer once, until they are disposed", () => {
    const old = mebibytes(3);
    const alias = old.clone();
    const variable = tf.tidy(() => tf.variable(mebibytes(1)));
    using profiler = start();
    expect(peakOf(profiler)).toEqual({ value: 4 * MiB, quality: "measured", reason: null });
    const view = old.reshape([3, -1]);
    const levels = [old, alias, view, variable].map((tensor) => {
      tensor.dispose();
      return liveMiB(profiler);
    });
    expect(levels).toEqual([4, 4, 1, 0]);
  });

  test("that may be views of one another make the peak an estimate while they live", () => {
    const old = mebibytes(2);
    const view = old.reshape([2, -1]);
    using profiler = start();
    expect(peakOf(profiler)).toMatchObject(
      onNode ? { value: 4 * MiB, quality: "estimated" } : { value: 2 * MiB, quality: "measured" },
    );
    tf.dispose([old, view]);
    expect(profiler.section("after").end().tensorPeakBytes).toMatchObject({ value: 0, quality: "measured" });
  });

  if (!onNode)
    test("do not exist where tfjs loads later, and its first tensor is seen", async () => {
      const peaks = await inProcess(({ GpuProfiler, loadTf, logger }) => {
        new GpuProfiler({ logger }).stop();
        const untouched = !("_tfengine" in globalThis);
        const profiler = new GpuProfiler({ logger });
        const before = profiler.section("before").end().tensorPeakBytes.value;
        loadTf().zeros([256]).dispose();
        return [untouched, before, profiler.stop().tensorPeakBytes.value];
      });
      expect(peaks).toEqual([true, null, 1024]);
    });
});

describeTf("npm start", () => {
  test("trains until the loss has fallen, says on what, and prints the table", async () => {
    const { code, stdout } = await runNode(["out/examples/mnist.js", scratchDir()], {
      env: onNode ? {} : { PURE_TFJS: "1" },
    });
    const losses = stdout.match(/(?<=Train\]: loss = )[\d.]+/g).map(Number);
    expect(code).toBe(0);
    expect(stdout).toContain(onNode ? "tfjs-node-gpu" : "pure");
    expect(losses.at(-1)).toBeLessThan(losses[0] * 0.7);
    expect(stdout).toMatch(/^Section +Count/m);
  });
});
