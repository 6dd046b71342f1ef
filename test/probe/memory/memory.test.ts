import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { Trend } from "../../../src/base/trend.js";
import { markedLines } from "../../support/lines.js";
import { onDouble, runNode } from "../../support/process.js";

function trendOf(repeats, level) {
  const trend = new Trend();
  for (let i = 0; i < repeats; i++) trend.add(level(i));
  return { kind: trend.kind(0), rate: trend.steadyRate() };
}

describe("a trend", () => {
  const repeats = fc.integer({ min: 200, max: 20_000 });

  test("gives the rate of any steady rise, whatever was made at the start", () => {
    const property = fc.property(repeats, fc.integer({ min: 1, max: 999 }), fc.nat(), (count, rate, once) => {
      expect(trendOf(count, (i) => rate * i + (i > 0 ? once : 0))).toEqual({ kind: "steady", rate });
    });
    fc.assert(property, { seed: 4 });
  });

  test("takes no single step up for a leak, whenever it comes", () => {
    const property = fc.property(repeats, fc.nat(99), (count, percent) => {
      expect(trendOf(count, (i) => (i > (count * percent) / 100 ? 5 : 0)).rate).toBeNull();
    });
    fc.assert(property, { seed: 5 });
  });

  test.each([
    ["a leak on every tenth step", (i) => Math.floor(i / 10), "steady"],
    ["a leak that starts late", (i) => Math.max(0, i - 850), "steady"],
    ["a cache that has filled", (i) => Math.min(i, 300), "oneTime"],
    ["tensors released every 100 steps", (i) => i % 100, expect.not.stringMatching("steady")],
  ])("of %s", (_, level, kind) => expect(trendOf(1000, level).kind).toEqual(kind));
});

test("snapshots log the pool's levels, and a change only above the threshold", async () => {
  const { logs, change } = await onDouble("", ({ GpuProfiler, gpu, logger, logs, GiB, MiB }) => {
    const profiler = new GpuProfiler({ logger });
    gpu(`allocate 0 ${1.75 * GiB}; allocate 0 ${-0.5 * GiB}`);
    const first = profiler.vramSnapshot("forward");
    gpu(`allocate 0 ${-5 * MiB}`);
    profiler.vramDelta("small", first);
    gpu(`allocate 0 ${5 * MiB - 0.25 * GiB}`);
    return { logs, change: profiler.vramDelta("freed", first).change };
  });
  expect(logs).toEqual([
    "info: [VRAM forward] alloc=1.25 GB, reserved=1.75 GB, peak=1.75 GB",
    "info: [VRAM small] alloc=1.25 GB, reserved=1.75 GB, peak=1.75 GB",
    "info: [VRAM freed] alloc=1.00 GB, reserved=1.75 GB, peak=1.75 GB",
    "info: [VRAM freed] since forward: alloc -0.25 GB",
  ]);
  expect(change.allocatedBytes).toEqual({ value: -(2 ** 28), quality: "measured", reason: null });
});

test("a leak on the GPU comes with the steps left until the card is full", async () => {
  const [leak] = await onDouble(`set 0 total ${2 ** 30}`, ({ GpuProfiler, loadTf }) => {
    const tf = loadTf();
    tf.backend().isUsingGpuDevice = true;
    const profiler = new GpuProfiler();
    for (let i = 0; i < 24; i++) profiler.measure("step", () => tf.zeros([2 ** 18]));
    return profiler.leaks();
  });
  expect(leak).toMatchObject({ bytesPerStep: 2 ** 20, stepsLeft: { value: 1000, quality: "estimated" } });
});

describe.each([[[]], [["--enable-source-maps"]]])("with the flags %j", (flags) => {
  test.each([
    ["leak", "leaks"],
    ["nan", "takes the root of 0"],
  ])("the %s example names the line of its TypeScript source", async (name, mark) => {
    const { stdout, stderr } = await runNode([...flags, `out/examples/${name}.js`]);
    const { file, line } = markedLines(`file://${join(root, `examples/${name}.ts`)}`)(mark);
    expect(stdout + stderr).toContain(`${file}:${line}\n`);
  });
});
