// One of the processes that ranks.ts starts. Each trains its own copy of the model, and rank 2 has a slow disk.
import { setTimeout as sleep } from "node:timers/promises";
import { GpuProfiler, GpuStatsHook, joinCluster, LogMetricByEpochHook, TrainingMonitor, toTable } from "tensorglass";
import { createModel, loadDigits, tf, toTensors } from "./setup.js";

await using cluster = await joinCluster({ timeoutMs: 60_000 });
const { rank, worldSize } = cluster;
using profiler = new GpuProfiler({ logger: rank === 0 ? console : { ...console, warn() {} } });
using monitor = new TrainingMonitor({
  profiler,
  cluster,
  hooks: [new GpuStatsHook({ everyN: 30 }), new LogMetricByEpochHook()],
});

const digits = loadDigits(2400);
const shard = digits.slice((rank * digits.length) / worldSize, ((rank + 1) * digits.length) / worldSize);
const model = createModel();

for (let first = 0; first < shard.length; first += 10) {
  await sleep(rank === 2 ? 150 : 30);
  const { xs, ys } = toTensors(shard.slice(first, first + 10));
  using step = monitor.step({ size: 10 });
  const [loss = Number.NaN] = (await model.trainOnBatch(xs, ys)) as number[];
  step.log({ loss });
  tf.dispose([xs, ys]);
}
monitor.stop();

const stragglers = await cluster.findStragglers(profiler);
if (rank === 0) console.log(toTable(stragglers));
