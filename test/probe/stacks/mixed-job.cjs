// A seeded mix of all that sampling has been seen to harm. Its output depends only on the seed, which is its argument.
const { createHash } = require("node:crypto");
const { once } = require("node:events");
const { Session } = require("node:inspector/promises");
const vm = require("node:vm");
const { Worker } = require("node:worker_threads");

const [seed, packageRoot, addonFile] = process.argv.slice(2);
const ROUNDS = 160;
const addon = require(addonFile);
// Under `run`, a process is sampled once it makes a profiler.
if (process.env.TENSORGLASS_RUN_DIR)
  new (require(packageRoot).GpuProfiler)({ logger: { info() {}, warn() {}, error() {} } });

let state = Number(seed) * 7919 + 1;
function random(count) {
  state = (state * 48271) % 2147483647;
  return state % count;
}
const digest = (text) => createHash("sha1").update(text).digest("hex").slice(0, 8);
const prose = "The Quick, brown fox! 12345 jumps  over\tthe lazy dog. ".repeat(4000);
const json = JSON.stringify(Array.from({ length: 30_000 }, (_, id) => ({ id, name: `row ${id}` })));
const parse = () => JSON.parse(json);
const kept = [];

// (func (export "count") (param $n i32) (result i32): counts $n down to 0 in a loop, and adds the values up)
const wasm = new WebAssembly.Instance(
  new WebAssembly.Module(
    Buffer.from(
      "0061736d0100000001060160017f017f0302010007090105636f756e7400000a1b011901017f0340200120006a2101200041016b22000d000b20010b",
      "hex",
    ),
  ),
).exports;

const RUNAWAY = "for (const kept = []; ; ) { kept[kept.length % 999] = /(a+)b/.exec('aab'); JSON.parse('[1]'); }";

async function withSession(body) {
  const session = new Session();
  session.connect();
  const result = await body(session);
  session.disconnect();
  return result;
}

const ALWAYS = {
  replace: () => digest(prose.replace(/\s+/g, " ").replace(/(\d+) (\w)/g, "$2$1")),
  replaceByFunction: () => digest(prose.replace(/o(\w)/g, (_, letter) => letter + RegExp.$1)),
  backtrack: () => /^(a+)+$/.test(`${"a".repeat(20)}b`),
  builtIns: () => [parse(), parse(), parse(), parse()].map(({ length }) => length).join(),
  timeout() {
    try {
      return vm.runInNewContext(RUNAWAY, {}, { timeout: 5 + random(15) });
    } catch ({ code }) {
      return code;
    }
  },
  async terminate() {
    const worker = new Worker(`require("node:worker_threads").parentPort.postMessage(0); ${RUNAWAY}`, { eval: true });
    const ms = random(30);
    await once(worker, "message");
    await new Promise((resolve) => setTimeout(resolve, ms));
    return worker.terminate();
  },
  log: () => console.log({ rows: parse().slice(0, 2), buffer: Buffer.alloc(2 ** 20) }),
  wait() {
    const start = performance.now();
    return [Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 15), performance.now() - start >= 14].join();
  },
  nativeWait: () => addon.poll(10),
  wasm: () => wasm.count(2e7 + random(1000)),
  overflow() {
    const deeper = (depth) => deeper(depth + 1) + 1;
    try {
      return deeper(0);
    } catch ({ name }) {
      return name;
    }
  },
  grow: () => kept.push(new Array(2 ** 18).fill(0.5), Buffer.alloc(2 ** 22, 1)),
};

const PROFILERS = {
  cpuProfile: () =>
    withSession(async (session) => {
      await session.post("Profiler.enable");
      await session.post("Profiler.setSamplingInterval", { interval: 200 });
      await session.post("Profiler.start");
      wasm.count(2e8);
      return (await session.post("Profiler.stop")).profile.samples.length > 10;
    }),
  heapProfile: () =>
    withSession(async (session) => {
      await session.post("HeapProfiler.startSampling", { samplingInterval: 1024 });
      const rows = parse();
      // Only at the interval that the job has asked for are there this many.
      return (await session.post("HeapProfiler.stopSampling")).profile.samples.length > rows.length / 100;
    }),
};

(async () => {
  // The job's profilers come late, so that they meet ours running.
  const firstProfile = 40 + random(ROUNDS - 60);
  for (let round = 0; round < ROUNDS; round++) {
    const choices = Object.entries(round < firstProfile ? ALWAYS : { ...ALWAYS, ...PROFILERS });
    const [name, run] = choices[random(choices.length)];
    console.log(round, name, await run());
  }
  process.exitCode = random(100);
})();
