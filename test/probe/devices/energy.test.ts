// Energy and power on a replay of an H100's sensors, and on cards that give less.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { doubleEnv } from "../../doubles/build.mjs";
import { reportOf } from "../../support/cli.js";
import { onDouble, scenarioArgs, scratchDir, start } from "../../support/process.js";
import { describeWithShared } from "../../support/tools.js";

const rowsOf = (file) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => line.split(",").map(Number));

const byPath = (sections) => Object.fromEntries(sections.map((each) => [each.path, each]));

describeWithShared("h100/sensors", "the bursts of an H100", (folder) => {
  test("each get their own energy and peak, live and stored, and add up to the counter", async () => {
    const stem = join(folder, "bursts");
    const bursts = rowsOf(`${stem}.load.csv`);
    const samples = rowsOf(`${stem}.buffered.csv`).flatMap(([, type, micros, value]) =>
      type === 0 ? [[micros / 1e6, value / 1000]] : [],
    );
    const integral = (from, to) =>
      samples.reduce(
        (sum, [end, watts], at) =>
          sum + watts * Math.max(0, Math.min(to, end) - Math.max(from, samples[at - 1]?.[0] ?? end)),
        0,
      );
    const edges = [
      bursts[0][0] - 1,
      ...bursts.flatMap(([start, end]) => [start - 0.002, end]),
      bursts.at(-1)[1] + 0.15,
    ];
    const runDir = scratchDir();

    const scenario = ({ GpuProfiler, gpu, block, input: { stem, edges, runDir } }) => {
      const zero = edges[0] - 0.5;
      gpu("h100 0");
      const startMs = performance.now();
      gpu(`sensors 0 ${stem} ${zero}`);
      const now = () => zero + (performance.now() - startMs) / 1000;
      const profiler = new GpuProfiler({ runDir });
      block(1000 * (edges[0] - now()));
      const spans = edges.slice(1).map((end, index) => {
        const [section, from] = [profiler.section(`${index % 2 ? "busy" : "idle"} ${index}`), now()];
        block(1000 * (end - from));
        const to = now();
        return { from, to, early: section.end() };
      });
      profiler.stop();
      return { spans, sections: profiler.sections() };
    };
    const { spans, sections } = await onDouble("", scenario, { input: { stem, edges, runDir } });
    const stored = byPath((await reportOf(runDir)).processes[0].sections);

    let idleCount = 0;
    // A loaded machine is late for an edge, so each section is held against the time that it really had.
    spans.forEach(({ from, to, early }, index) => {
      const { path, gpu, totalSeconds } = sections[index];
      const unsure = 900 * Math.abs(totalSeconds.value - (to - from));
      const tolerance = to - from > 0.45 ? 0.02 : to - from > 0.09 ? 0.1 : 0.25;
      const truth = integral(from, to);
      expect(Math.abs(gpu.energyJoules.value - truth), path).toBeLessThan(tolerance * truth + unsure);
      expect(stored[path].gpu.energyJoules, path).toEqual(gpu.energyJoules);
      if (path.startsWith("idle") && to < edges[index + 1] + 0.003) {
        idleCount++;
        expect(gpu.powerPeakWatts, path).toMatchObject({
          quality: "measured",
          value: expect.toSatisfy((watts) => watts < 140),
        });
        if (early.gpu.powerPeakWatts.value >= 140) expect(early.gpu.powerPeakWatts.quality).toBe("estimated");
      }
      if (path.startsWith("busy") && to - from > 0.09) expect(gpu.powerPeakWatts.value, path).toBeGreaterThan(690);
      for (const { value, quality } of [early.gpu.energyJoules, gpu.energyJoules])
        if (quality === "measured") expect(Math.abs(value - truth), path).toBeLessThan(0.05 * truth + unsure);
    });
    expect(idleCount).toBeGreaterThan(0);
    expect(sections[1].gpu.energyJoules.quality).toBe("measured");

    // The counter steps every 100 ms, so it is read at its steps, while the card idles.
    const steps = rowsOf(`${stem}.csv`).filter((row, at, rows) => at > 0 && row[5] !== rows[at - 1][5]);
    const counterAt = (time) => {
      const [, , , , , millijoules, readAt] = steps.findLast((row) => row[6] <= time);
      return millijoules / 1000 + integral(readAt, time);
    };
    const sum = sections.reduce((joules, { gpu }) => joules + gpu.energyJoules.value, 0);
    const between = spans.slice(1).reduce((joules, { from }, at) => joules + integral(spans[at].to, from), 0);
    expect(Math.abs((sum + between) / (counterAt(spans.at(-1).to) - counterAt(spans[0].from)) - 1)).toBeLessThan(0.01);
  });
});

const inTurns = ({ GpuProfiler, gpu, block, input: { ms, turns, options } }) => {
  const profiler = new GpuProfiler(options);
  const truths = { busy: 0, idle: 0 };
  for (let turn = 0; turn < turns; turn++) {
    for (const [name, watts] of Object.entries({ busy: 700, idle: 125 })) {
      profiler.measure(name, () => {
        const before = gpu(`power 0 ${watts}; joules 0`);
        block(ms);
        truths[name] += gpu("joules 0") - before;
      });
    }
  }
  return { truths, sections: profiler.sections() };
};

describe.concurrent("sections that take turns at 700 and 125 W", () => {
  test.each([{}, { intervalMs: 5000 }])("have their own energy in the totals, with %o", async (options) => {
    const { truths, sections } = await onDouble("h100 0", inTurns, { input: { ms: 500, turns: 3, options } });
    for (const { path, gpu } of sections) expect(gpu.energyJoules.value / truths[path]).toBeCloseTo(1, 0.8);
    expect(byPath(sections).idle.gpu.powerPeakWatts.value).toBe(125);
  });

  test("are said not to be told apart on a card that gives only a mean over a second", async () => {
    const { sections } = await onDouble("fail nvmlDeviceGetSamples 3", inTurns, { input: { ms: 300, turns: 3 } });
    const said = { quality: "estimated", reason: expect.stringContaining("cannot be told apart") };
    for (const { gpu } of sections) expect(gpu).toMatchObject({ energyJoules: said, powerPeakWatts: said });
  });
});

test("a kill loses no figure of the sections that wait for the driver's samples", async () => {
  const runDir = scratchDir();
  const scenario = ({ GpuProfiler, gpu, block, afterCall, input: runDir }) => {
    const profiler = new GpuProfiler({ runDir });
    for (let step = 1; step <= 150; step++) {
      profiler.measure("step", () => {
        gpu(`allocate 0 ${step * 2 ** 20}; allocate 0 ${-step * 2 ** 20}`);
        block(10);
      });
    }
    afterCall("nvmlDeviceGetMemoryInfo_v2");
    process.kill(process.pid, "SIGKILL");
  };
  await start(process.execPath, scenarioArgs(scenario, runDir), { env: doubleEnv("power 0 200 -5") }).done;
  const [{ count, gpu }] = (await reportOf(runDir)).processes[0].sections;
  expect([count, gpu.allocatedPeakBytes.value]).toEqual([150, 150 * 2 ** 20]);
  expect(gpu.powerMeanWatts.value).toBeCloseTo(200, 1);
});

test("the constructor does not wait for CUDA, and a job that then blocks has all its card's figures", async () => {
  const result = await onDouble("delay cuInit 1.5; power 0 200 -5; set 0 used 4096", (kit) => {
    const profiler = new kit.GpuProfiler({ logger: kit.logger });
    const listed = kit.gpu("calls cuDeviceGet");
    kit.until(() => kit.gpu("calls cuMemPoolGetAttribute") > 0);
    return { listed, logs: kit.logs, summary: profiler.stop() };
  });
  expect(result).toMatchObject({ listed: 0, logs: [], summary: { gpuError: null } });
  expect(result.summary.gpu).toMatchObject({
    memoryUsedPeakBytes: { value: 4096, quality: "measured" },
    powerMeanWatts: { value: 200, quality: "measured" },
  });
});
