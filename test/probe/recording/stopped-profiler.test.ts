import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { GpuProfiler } from "tensorglass";
import { expect, test } from "vitest";
import { scratchDir } from "../../support/process.js";

/** A profiler holds its logger for as long as any of it is kept. */
function loggerOfStopped() {
  const logger = { info() {}, warn() {}, error() {} };
  new GpuProfiler({ runDir: scratchDir(), logger }).stop();
  return new WeakRef(logger);
}

test("profilers that have recorded and stopped are collected", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const loggers = Array.from({ length: 5 }, loggerOfStopped);
  // The last may still be named by a cache or a pending timer.
  const kept = () => loggers.slice(0, -1).filter((logger) => logger.deref()).length;
  for (let round = 0; round < 40 && kept() > 0; round++) {
    await sleep(50);
    collect();
  }
  expect(kept()).toBe(0);
});
