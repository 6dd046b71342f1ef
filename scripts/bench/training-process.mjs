// The training job in a process of its own.
import { quiet } from "./harness.mjs";
import { SIZES, TrainingJob } from "./training-job.mjs";
import { takeTurns } from "./whole-processes.mjs";

const STEPS_A_TURN = 20;
const WARM_UP_STEPS = 200;

const [watching, batchSize] = process.argv.slice(2);
const job = new TrainingJob(SIZES.tiny.width, Number(batchSize));
const profiler = watching === "never" ? null : new (await import("tensorglass")).GpuProfiler(quiet);

async function inSection() {
  const section = profiler.section("step");
  await job.step();
  section[Symbol.dispose]();
}

await job.timeSteps(WARM_UP_STEPS, profiler ? inSection : job.step);
if (watching === "earlier") profiler.stop();
const step = watching === "always" ? inSection : job.step;
await job.timeSteps(WARM_UP_STEPS, step);
takeTurns(() => job.timeSteps(STEPS_A_TURN, step, 0));
