// Runs of several files for property tests: launchers and ranks, some with two or three profilers in one process.
import fc from "fast-check";

const gpuOf = (n) => ({ name: `GPU ${n}`, uuid: `GPU-${n}`, totalBytes: 1000, driverVersion: "0", mig: false });
const figure = (value) => ({ value, quality: "measured", reason: null });
const level = fc.option(fc.nat(990).map((n) => n / 7));
const levels = (length) => fc.array(level, { minLength: length, maxLength: length });
const gpus = fc.shuffledSubarray([0, 1]).map((numbers) => numbers.map(gpuOf));
const pathId = fc.nat(3);
const leak = { path: "step", repeats: 9, grownBytes: 9, bytesPerStep: 1, tensorsPerStep: 1, stepsLeft: figure(5) };
const op = { kernel: "Add", layer: null, phase: "forward", calls: 1, flops: 2, outputBytes: 4 };
const NO_LOSSES = { dropped: 0, lostBuffers: 0, unattributed: 0, misordered: 0, late: 0 };
const sumsOf = (n) => ({
  busySeconds: n / 97,
  idleSeconds: 1,
  shortGapSeconds: 0,
  launches: n,
  kernelLaunches: n,
  untimed: 0,
  byKind: [n, n / 97, ...new Array(19).fill(0)],
});

/** A step gives the lines that are written at time `t`, and the seconds that they take. */
const siteOf = (id) => ({ id, name: `f${id}`, script: "train.js", line: id, column: 1 });
const once = (arbitrary, fieldsOf) => arbitrary.map((value) => (t) => [[{ t, ...fieldsOf(value, t) }], 0.013]);

const samples = (count) =>
  fc.tuple(count, levels(23)).map(([length, v]) => (t) => [
    Array.from({ length }, (_, i) => ({ type: "sample", t: t + 0.2 * i, d: 0.2, v })),
    0.2 * length,
  ]);

const step = fc.oneof(
  { weight: 10, arbitrary: samples(fc.integer({ min: 1, max: 12 })) },
  { weight: 1, arbitrary: samples(fc.constant(1100)) },
  {
    weight: 6,
    arbitrary: once(fc.tuple(pathId, levels(6), fc.nat(99)), ([path, v, n]) => ({
      type: "section",
      d: n / 997,
      path,
      v,
      q: "mmmsmms",
    })),
  },
  {
    weight: 3,
    arbitrary: once(
      fc.tuple(pathId, fc.option(pathId), fc.constantFrom("step", "data", "données 😀")),
      ([id, parent, name]) => ({ type: "path", id, parent, name }),
    ),
  },
  {
    weight: 2,
    arbitrary: once(fc.array(pathId, { maxLength: 2 }), (ids, t) => ({
      type: "open",
      sections: ids.map((id) => [id, t + 0.013]),
    })),
  },
  {
    weight: 3,
    arbitrary: once(
      fc.tuple(fc.constantFrom("loss", "grad_norm"), fc.oneof(fc.nat(), fc.constant("NaN"))),
      ([name, value]) => ({ type: "metrics", phase: "train", values: { [name]: value } }),
    ),
  },
  {
    weight: 2,
    arbitrary: once(fc.tuple(gpus, fc.option(fc.constantFrom("a", "b")), fc.boolean()), ([cards, text, leaks], t) => ({
      type: "status",
      framework: text && { name: "tfjs", backend: text, onGpu: leaks },
      gpus: cards.map((gpu) => ({ ...gpu, energyJoules: figure(t), gaps: text ? { power: text } : {} })),
      gpuError: text,
      tensorCaveat: text,
      leaks: leaks ? [{ ...leak, sites: [] }] : [],
    })),
  },
  once(fc.nat(99), (n) => ({ type: "ops", path: "step", timing: "host", rows: [{ ...op, seconds: n / 97 }] })),
  once(fc.boolean(), (isPending) => ({ type: "opsPending", label: "model", isPending })),
  once(fc.nat(9), (n) => ({ type: "finding", kind: "nonFinite", message: `NaN ${n}` })),
  once(fc.tuple(fc.nat(3), fc.nat(3), fc.constantFrom(null, "step")), ([id, outer, path]) => ({
    type: "stacks",
    d: 0.013,
    frames: [{ id, name: `f${id}`, file: "train.js", line: id, kind: "user" }],
    stacks: [id + 1, outer, id],
    times: [{ path, ms: [outer, 6, id + 1, 7] }],
    lines: [id, outer, 1],
  })),
  once(fc.nat(9), (n, t) => ({
    type: "load",
    cpuSeconds: t,
    queuedSeconds: n,
    machineTicks: 200 * t,
    machineIdleTicks: t,
  })),
  once(fc.nat(2), (id) => ({ type: "kernelName", id, name: `kernel${id}` })),
  once(fc.nat(9), (n) => ({
    type: "kernels",
    error: null,
    counts: NO_LOSSES,
    total: sumsOf(n),
    sections: [{ path: "step", ...sumsOf(n) }],
    kernels: [n % 3, n, n / 97],
  })),
  once(fc.nat(2), (n, t) => ({ type: "operations", rows: [[n, n, 0, n, t, 0.001, t]] })),
  once(fc.nat(99), (n) => ({ type: "collected", heapBytes: n * 2 ** 20, bufferBytes: n })),
  once(fc.nat(99), (n) => ({ type: "scavenged", heapBytes: n * 2 ** 20 })),
  once(fc.nat(3), (n) => ({
    type: "survivors",
    intervalBytes: 512,
    grownBytes: 2 ** 24,
    bytes: [1, n * 2 ** 23, 0],
    sites: [siteOf(10)],
    stacks: [1, 0, 10],
  })),
  once(fc.tuple(fc.nat(3), fc.nat(3), fc.constantFrom(null, "step")), ([id, outer, path]) => ({
    type: "sampled",
    d: 0.013,
    sites: [siteOf(10 + id)],
    stacks: [id + 1, outer, 10 + id, id + 5, id + 1, 6],
    times: [{ path, ms: [outer, 6, id + 1, 4, id + 5, 3] }],
    origins: [{ path, samples: [outer + 5, id + 1, 2] }],
  })),
  once(fc.nat(3), (n) => ({ type: "sources", sites: [{ id: 10 + n, file: "train.ts", line: n + 1, kind: "user" }] })),
  once(fc.constantFrom("step", "data"), (section) => ({ type: "retained", section })),
  once(fc.nat(9), (n) => ({ type: "limits", heapBytes: 2 ** 32, cgroupBytes: null, machineBytes: 2 ** (33 + n) })),
  once(fc.nat(2), (n) => ({
    type: "failure",
    code: n + 1,
    message: `Error ${n}`,
    site: null,
    place: { path: "step", relation: "in" },
  })),
  once(fc.nat(9), (n, t) => ({ type: "sizeLimit", limitBytes: 1e6, sinceSeconds: t, nextSeconds: n })),
  once(fc.nat(3), (id) => ({
    type: "callee",
    id,
    kind: "request",
    name: `GET /${id % 2}`,
    outcome: id > 2 ? "cancelled" : undefined,
  })),
  once(fc.nat(3), (id, t) => ({ type: "calls", rows: [[id, t, 0.02, 0.001, id % 2]] })),
  once(fc.nat(3), (callee) => ({
    type: "callSums",
    overSeconds: 0.5,
    rows: [
      {
        callee,
        failed: 1,
        times: { seconds: 0.1, minSeconds: 0.0313, maxSeconds: 0.034, first: 16288, counts: [2, 1] },
      },
    ],
  })),
  once(fc.nat(2), (n) => ({ type: "serving", models: [], requests: null, leaks: [], gap: n ? `Gap ${n}` : null })),
  once(fc.nat(9), (n) => ({
    type: "tokens",
    model: "llama",
    section: n % 2 ? "step" : null,
    d: 0.01,
    outputTokens: n + 1,
    decodeSeconds: 0.008,
    betweenTokens: [900, n],
  })),
  once(fc.nat(2), (n) => ({
    type: "languageModels",
    models: [],
    leaks: [],
    refusal: null,
    gap: n ? `Gap ${n}` : null,
  })),
  once(fc.tuple(fc.nat(3), fc.integer({ min: 1, max: 9 })), ([path, count]) => ({
    type: "totals",
    path,
    overSeconds: 0.5,
    d: count / 100,
    v: [count * 2 ** 20, null],
    q: "mm-",
    minSeconds: 0.01,
    maxSeconds: 0.01,
    counts: [[0.01, count]],
  })),
  once(fc.nat(2), (n) => ({ type: "note", message: `Note ${n}` })),
  once(fc.nat(2), (code) => ({ type: "exit", code, signal: null })),
  once(fc.nat(2), (sections) => ({ type: "dropped", sections })),
  once(fc.constantFrom("later", "Sample"), (type) => ({ type })),
);

const ENCODINGS = {
  plain: (text) => Buffer.from(text),
  windows: (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`),
  utf16: (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le"),
};

const fileOf = (rank, steps) =>
  fc.record({
    role: fc.constantFrom("process", "process", "process", "launcher"),
    rank,
    start: fc.nat(30).map((tenths) => 1.7e9 + tenths / 10),
    gpus,
    steps,
    isClosed: fc.boolean(),
    encoding: fc.constantFrom(...Object.keys(ENCODINGS)),
  });

function writeOut({ role, rank, start, gpus, steps, isClosed, encoding }, index) {
  const format = { type: "header", format: "tensorglass-run", version: 1, id: `${index}`, role, rank, worldSize: null };
  const origin = { host: "generated", pid: 100 + rank, command: ["train"], node: "v20.19.0", startUnixSeconds: start };
  const records = [{ ...format, ...origin, intervalSeconds: 0.01, gpus, gpuError: null, framework: null }];
  let t = 0;
  for (const each of steps) {
    const [written, seconds] = each(t);
    records.push(...written);
    t += seconds;
  }
  if (isClosed) records.push({ type: "end", t });
  const text = records.map((record) => `${JSON.stringify(record)}\n`).join("");
  return { name: `${role === "launcher" ? role : "rank"}-${rank}.${index}.jsonl`, bytes: ENCODINGS[encoding](text) };
}

/** As `{ name, bytes }` for each file. Some have more processes than a page has charts for. */
export const randomRun = fc
  .oneof(
    {
      weight: 4,
      arbitrary: fc.array(fileOf(fc.constantFrom(0, 0, 1), fc.array(step, { maxLength: 30, size: "max" })), {
        minLength: 2,
        maxLength: 4,
      }),
    },
    fc.array(fileOf(fc.nat(40), fc.array(step, { minLength: 8, maxLength: 12 })), { minLength: 11, maxLength: 14 }),
  )
  .map((files) => files.map(writeOut));
