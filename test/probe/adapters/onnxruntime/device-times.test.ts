import fc from "fast-check";
import { expect, test } from "vitest";
import { nodeTimesOf } from "../../../../src/probe/adapters/onnxruntime/profiling/node-times.js";

const node = fc.record({
  micros: fc.integer({ min: 6, max: 40 }),
  gapMicros: fc.integer({ min: 3, max: 15 }),
  launchesAt: fc.array(fc.double({ min: 0.15, max: 0.85, noNaN: true }), { maxLength: 2 }),
});

/** Three runs of the nodes, on a clock whose zero is known only to within `slackMicros`. */
function tracedRunsOf(nodes, slackMicros) {
  const ZERO_MICROS = 5e9 + 0.37;
  const [runs, traced, truths] = [[], { runs: [], operations: [] }, new Map()];
  let micros = 1000;
  for (let count = 0; count < 3; count++, micros += 2 * slackMicros) {
    const run = { startMicros: micros, nodes: [] };
    nodes.forEach((each, index) => {
      const startMicros = micros + each.gapMicros;
      micros = startMicros + each.micros;
      const ran = {
        name: `n${index}`,
        op: "Conv",
        provider: "cuda",
        startMicros,
        endMicros: micros,
        seconds: each.micros / 1e6,
      };
      for (const share of each.launchesAt)
        traced.operations.push({
          launch: (ZERO_MICROS + startMicros + share * each.micros) / 1e6,
          seconds: index + 1,
          isKernel: true,
        });
      truths.set(ran, (index + 1) * each.launchesAt.length);
      run.nodes.push(ran);
    });
    runs.push({ ...run, seconds: (micros - run.startMicros) / 1e6 });
    traced.runs.push({
      start: (ZERO_MICROS + run.startMicros - slackMicros) / 1e6,
      end: (ZERO_MICROS + micros + slackMicros / 3) / 1e6,
    });
  }
  return { runs, traced, truths };
}

const model = fc.array(node, { minLength: 60, maxLength: 120 });

test("each CUDA node gets the time of the kernels that it launched, beside its own on the host", () => {
  const property = fc.property(model, fc.integer({ min: 5, max: 400 }), (nodes, slackMicros) => {
    const { runs, traced, truths } = tracedRunsOf(nodes, slackMicros);
    const times = nodeTimesOf(runs, [], traced);
    for (const [ran, seconds] of truths)
      expect(times.get(ran)).toEqual({ clock: "device", seconds, hostSeconds: ran.seconds });
  });
  fc.assert(property, { seed: 28, numRuns: 30 });
});

test("launches that fit no nodes leave their times those of the host", () => {
  const { runs, traced } = tracedRunsOf(fc.sample(model, { seed: 28, numRuns: 1 })[0], 20);
  const operations = traced.operations.map((each) => ({ ...each, launch: each.launch + 1 }));
  expect(new Set([...nodeTimesOf(runs, [], { ...traced, operations }).values()].map(({ clock }) => clock))).toEqual(
    new Set(["host"]),
  );
});
