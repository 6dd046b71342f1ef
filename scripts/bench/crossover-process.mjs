// The training job for crossover.mjs. Between turns it waits in a blocking read, so that no timer's work goes untimed.
import { mkdtempSync, readSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { quiet } from "./harness.mjs";
import { SIZES, TrainingJob } from "./training-job.mjs";

const CHANNEL = 3;

const [batchSize, ...builds] = process.argv.slice(2);
const libraries = await Promise.all(builds.map((file) => import(file)));
const job = new TrainingJob(SIZES.tiny.width, Number(batchSize));
const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
let profiler = null;

async function step() {
  const section = profiler.section("step");
  await job.step();
  section[Symbol.dispose]();
}

function start(build) {
  profiler?.stop();
  profiler = new libraries[build].GpuProfiler({ ...quiet, runDir: mkdtempSync(join(folder, "run-")) });
}

const buffer = Buffer.alloc(100);
for (let length = readSync(CHANNEL, buffer); length > 0; length = readSync(CHANNEL, buffer)) {
  const { build, steps } = JSON.parse(buffer.toString("utf8", 0, length));
  if (build !== undefined) start(build);
  writeSync(CHANNEL, String(await job.timeSteps(steps, step, 0)));
}
profiler.stop();
rmSync(folder, { recursive: true });
