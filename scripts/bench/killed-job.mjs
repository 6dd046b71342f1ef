// Leaks a tensor in each step, and is killed 40 ms into a section that it had never been in.
import { GpuProfiler } from "tensorglass";
import { loadTfjs } from "../load-tfjs.mjs";

const tf = loadTfjs();
const profiler = new GpuProfiler();
const kept = [];

function spin(ms) {
  for (const end = performance.now() + ms; performance.now() < end; );
}

for (let step = 0; ; step++) {
  profiler.measure("step", () => {
    profiler.measure("train", () => {
      kept.push(tf.ones([256, 256]));
      spin(35);
    });
    if (step < 60) return;
    profiler.measure("checkpoint", () => {
      spin(40);
      process.kill(process.pid, "SIGKILL");
    });
  });
}
