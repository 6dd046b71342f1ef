import { expect, test } from "vitest";
import { doubleEnv } from "../../doubles/build.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { resultOf, scenarioArgs, scratchDir } from "../../support/process.js";

// What a library of fake timers does: it replaces the globals and the timers modules, and freezes the clocks.
async function underFakeTimers({ GpuProfiler, require, loadTf, block, logger }) {
  const timers = require("node:timers");
  const realTimeout = setTimeout;
  const made = [];
  for (const name of ["setTimeout", "setInterval", "setImmediate"]) {
    globalThis[name] = timers[name] = () => ({ id: made.push(name), unref() {}, ref() {} });
  }
  require("node:module").syncBuiltinESMExports();
  globalThis.performance = { now: () => 0, timeOrigin: 0 };
  Date.now = () => 0;

  const tf = loadTf();
  const profiler = new GpuProfiler({ logger });
  profiler.measure("work", () => block(50) && tf.zeros([4]).dispose());
  await new Promise((resolve) => realTimeout(resolve, 1500));
  return made;
}

test("a job that fakes its timers meets none of the profiler's, and is still timed", async () => {
  const out = scratchDir();
  const args = ["run", "--out", out, "--", process.execPath, ...scenarioArgs(underFakeTimers)];
  expect(resultOf(await cli(args, { env: doubleEnv("delay cuInit 1.2") }))).toEqual([]);
  const { processes, durationSeconds } = await reportOf(out);
  expect(processes[1].sections[0].totalSeconds.value).toBeGreaterThanOrEqual(0.05);
  expect(durationSeconds).toBeLessThan(120);
});
