// Under `tensorglass run`, the job's process takes the cards' readings from the watcher, and waits for a GPU only where that tells something.
import { expect, test } from "vitest";
import { controlFile, doubleEnv } from "../../doubles/build.mjs";
import { runJob } from "../../support/job.js";

// Each process has a double of its own, so the job can make its card differ from the watcher's.
const CARD = doubleEnv("utilization 0 70 -5; power 0 200 -5; set 0 used 1e9; set 0 context 1");
const GPU = `const gpu = require(${JSON.stringify(controlFile)}).command;`;
const predictFor = (name, ms) => `for (const end = Date.now() + ${ms}; Date.now() < end; ) ${name};`;
const PREDICT =
  "tf.tidy(() => { model.predict(xs); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5); })";

test("the job has the watcher's readings, and asks the driver for hardly any", async () => {
  const { stdout, sections } = await runJob(
    `${GPU} const calls = () => gpu("calls nvmlDeviceGetMemoryInfo_v2"), before = calls();
    ${predictFor(PREDICT, 1500)} console.log(calls() - before);`,
    { env: CARD },
  );
  // Alone it would make 150. It reads by itself only while the watcher has had no core for a fifth of a second.
  expect(Number(stdout)).toBeLessThan(50);
  expect(sections.predict.gpu).toMatchObject({
    memoryUsedPeakBytes: { value: 1e9 },
    utilizationMeanPercent: { value: 70 },
    powerMeanWatts: { value: expect.closeTo(200, -1) },
    temperaturePeakCelsius: { value: 40 },
  });
});

test("the job reads the card by itself while the watcher is stopped", async () => {
  const { sections } = await runJob(
    `${GPU} gpu("set 0 used 3e9"); process.kill(process.ppid, "SIGSTOP"); ${predictFor("", 600)}
    ${predictFor(PREDICT, 600)} process.kill(process.ppid, "SIGCONT");`,
    { env: CARD },
  );
  expect(sections.predict.gpu.memoryUsedPeakBytes.value).toBe(3e9);
});

test.each([
  ["idle is waited for in a sample of the later repeats, whose time is an estimate", "", false],
  ["at work is waited for in every repeat", 'gpu("work 0 0.002")', true],
])("a GPU that is %s", async (_, work, waitsAlways) => {
  const { stdout, sections } = await runJob(
    `${GPU} tf.backend().isUsingGpuDevice = true;
    const activation = model.layers[0], call = activation.call.bind(activation);
    activation.call = (...args) => { ${work}; return call(...args); };
    for (let i = 0; i < 1000; i++) model.predict(xs).dispose();
    console.log(gpu("calls cuCtxSynchronize"));`,
    { env: CARD },
  );
  const { count, totalSeconds } = sections.predict;
  expect([count, Number(stdout) >= 2000]).toEqual([1000, waitsAlways]);
  expect(totalSeconds).toMatchObject(
    waitsAlways
      ? { quality: "measured", value: expect.toSatisfy((seconds) => seconds > 2) }
      : { quality: "estimated", reason: expect.stringContaining("only a sample of the later ones waited") },
  );
});
