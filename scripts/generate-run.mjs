// For tests and benchmarks: writes a run of any length, from docs/run-format.md alone.
import { closeSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const GiB = 2 ** 30;
const round = (value, decimals) => Number(value.toFixed(decimals));

const HEALTHY = {
  cpu: 104.3,
  hostMemory: 3.1 * GiB,
  tensors: 2 * GiB,
  utilization: 96.5,
  cardMemory: 11 * GiB,
  processMemory: 10 * GiB,
  otherMemory: 0,
  allocated: 8 * GiB,
  reserved: 9 * GiB,
  power: 312.4,
  temperature: 61,
  smClock: 1_410_000_000,
  throttle: 0,
};

const STACK_COUNT = 3000;
// The benchmarks' job falls on about 90 distinct stacks in four seconds; this leaves room for a larger one.
const STACKS_A_RECORD = 150;

/** The last four seconds. The first record defines a tree of stacks, with a user's function at its root. */
function stacksRecord(t, isFirst) {
  const ids = Array.from({ length: isFirst ? STACK_COUNT : 0 }, (_, index) => index + 1);
  // The ids of sites begin after those of the marks.
  const sites = ids.map((id) => ({
    id: id + 10,
    name: `f${id}`,
    script: id > 1 ? "/job/node_modules/@tensorflow/tfjs-core/dist/index.js" : "/job/train.js",
    line: id,
    column: 1,
  }));
  const ms = Array.from({ length: STACKS_A_RECORD }, (_, index) => [
    1 + ((Math.round(t) * 31 + index * 17) % STACK_COUNT),
    26.7,
  ]);
  const times = [{ path: "step/train", ms: ms.flat() }];
  return { type: "sampled", t, d: 4, sites, stacks: ids.flatMap((id) => [id, id >> 1, id + 10]), times, origins: [] };
}

/**
 * A healthy run, unless told otherwise. `sensors(t)` overrides a sample's values, and `step(index)` a step's `data`
 * and `train` seconds and its `metrics`. With `step: null` there are no sections. `extra` records come last.
 * `stacks` adds sampled stacks. `fields` has more fields for the records of each type.
 */
export function generateRun(folder, options = {}) {
  const { seconds = 60, rank = 0, sensors = () => ({}), step = () => ({}), header = {}, extra = [], names } = options;
  const gpu = { name: "Generated GPU", uuid: `GPU-${rank}`, totalBytes: 24 * GiB, mig: false, driverVersion: "0" };
  const framework = step && { name: "tfjs", backend: "tensorflow", onGpu: true };
  mkdirSync(folder, { recursive: true });
  const file = openSync(join(folder, `rank-${rank}.jsonl`), "w");
  const pending = [];
  const flush = () => writeFileSync(file, pending.splice(0).join(""));
  const write = (record) =>
    pending.push(`${JSON.stringify({ ...record, ...options.fields?.[record.type] })}\n`) > 5000 && flush();
  const at = (t) => ({ ...HEALTHY, ...sensors(t) });
  const whole = (value) => (value === null || value < 1e6 ? value : Math.round(value));

  const head = { type: "header", format: "tensorglass-run", version: 1, role: "process", id: `${rank}`, rank };
  const origin = { worldSize: null, host: "generated", pid: 100 + rank, command: ["train"], node: "v20.19.0" };
  const machine = { intervalSeconds: 0.01, gpus: [gpu], gpuError: null, framework };
  write({ ...head, ...origin, ...machine, startUnixSeconds: 1.7e9, ...header });
  const paths = step ? (names ?? ["step", "data", "train"]) : [];
  for (const [id, name] of paths.entries()) write({ type: "path", t: 0, id, parent: id > 0 ? 0 : null, name });

  const section = (path, t, d) => {
    const now = at(t);
    const v = [now.hostMemory, now.tensors, now.utilization, now.cardMemory, now.allocated].map(whole);
    const q = d >= 1 ? "mmmmmmm" : "mmmsmms";
    write({ type: "section", t: round(t, 7), d: round(d, 9), path, v: [...v, round(now.power * d, 6)], q });
  };
  let joules = 0;
  const status = (t) => {
    const gpus = [{ ...gpu, energyJoules: { value: joules, quality: "measured", reason: null }, gaps: {} }];
    write({ type: "status", t, framework, gpus, gpuError: null, tensorCaveat: null, leaks: [] });
  };

  for (let sample = 0, index = 0, stepStart = 0; sample < 5 * seconds; sample++) {
    const t = sample / 5;
    const now = at(t);
    joules += now.power / 5;
    write({ type: "sample", t: round(t + 1e-7 * (sample % 997), 7), d: 0.2000001, v: Object.values(now).map(whole) });
    if (sample % 300 === 0) status(t);
    if (options.stacks && sample % 20 === 19) write(stacksRecord(round(t + 0.2, 6), sample === 19));
    while (step) {
      const { data = 0.021, train = 0.977, metrics } = step(index);
      if (stepStart + data + train > t + 0.2) break;
      section(1, stepStart + 1e-5, data);
      section(2, stepStart + data + 2e-5, train);
      section(0, stepStart, data + train + 3e-5);
      stepStart += data + train + 1e-4;
      const values = { loss: 2 / Math.sqrt(++index), ...metrics };
      write({ type: "metrics", t: round(stepStart, 6), phase: "train", step: index, values });
      write({ type: "open", t: round(t, 7), sections: [0, 2].map((path) => [path, round(stepStart, 7)]) });
    }
  }
  write({ type: "open", t: seconds, sections: [] });
  status(seconds);
  for (const record of [...extra, { type: "end" }]) write({ t: seconds, ...record });
  flush();
  closeSync(file);
  return folder;
}
