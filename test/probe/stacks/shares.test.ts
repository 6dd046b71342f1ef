// Functions that are hard to sample have the time that the job measures for them.
import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { leakyAddon } from "../../doubles/build.mjs";
import { projectOf, runIn } from "../../support/job.js";
import { onEachNode } from "../../support/tools.js";

const NAMES = ["large", "medium", "small"];

/** `bodyOf` gives the body of a function that does so many tenths of the work. The three are on lines 2 to 4. */
const jobOf = (setUp, bodyOf) => `new (require(${JSON.stringify(root)}).GpuProfiler)(); ${setUp}
  function large() { ${bodyOf(6)} }
  function medium() { ${bodyOf(3)} }
  function small() { ${bodyOf(1)} }
  function innocent() { return performance.now(); }
  const ms = [0, 0, 0];
  for (const end = Date.now() + 4000; Date.now() < end; ) {
    const a = innocent(); globalThis.sink = large();
    const b = innocent(); globalThis.sink = medium();
    const c = innocent(); globalThis.sink = small();
    ms[0] += b - a; ms[1] += c - b; ms[2] += innocent() - c;
  }
  console.log(JSON.stringify(ms));`;

const JOBS = {
  "are inlined": jobOf(
    "const data = Float64Array.from({ length: 5000 }, (_, i) => i);",
    (tenths) =>
      `let sum = 0; for (let r = 0; r < ${tenths}; r++) for (let i = 0; i < data.length; i++) sum += Math.sqrt(data[i]); return sum;`,
  ),
  "end in a built-in": jobOf(
    "const data = Float64Array.from({ length: 3e5 }, (_, i) => Math.sin(i));",
    (tenths) => `return data.slice(0, ${tenths} * 5e4).sort();`,
  ),
  "end in an addon's call": jobOf(
    `const { spin } = require(${JSON.stringify(leakyAddon)});`,
    (tenths) => `return spin(${tenths} * 3.1);`,
  ),
};

// A tenth of the samples would leave a share uncertain by 2 points.
const env = { TENSORGLASS_STACK_INTERVAL_MS: "1" };

onEachNode((node) => {
  test.each(Object.keys(JOBS))("functions of 60, 30 and 10 percent that %s are within 5 points", async (name) => {
    const { job, stdout } = await runIn(projectOf({ "job.cjs": JOBS[name] }), undefined, { node, env });
    const ms = JSON.parse(stdout);
    const totalMs = ms[0] + ms[1] + ms[2];
    const shareOf = (rows) => (1e5 * rows.reduce((sum, { seconds }) => sum + seconds, 0)) / totalMs;
    const shown = JSON.stringify([ms, job.hotspots, job.sampledSeconds]);
    for (const [index, planted] of NAMES.entries()) {
      const share = shareOf(job.hotspots.filter((row) => row.name === planted && row.line === index + 2));
      expect(Math.abs(share - (100 * ms[index]) / totalMs), shown).toBeLessThan(5);
    }
    expect(shareOf(job.hotspots.filter((row) => !NAMES.includes(row.name) && row.line > 1)), shown).toBeLessThan(5);
  });

  test("two functions of one name in one file are told apart, each with the line of its loop", async () => {
    const source = `new (require(${JSON.stringify(root)}).GpuProfiler)();
      class First { forward() {
        SPIN(150);
        SPIN(30); } }
      class Second { forward() {
        SPIN(60); } }
      for (let i = 0; i < 5; i++) for (const layer of [new First(), new Second()]) layer.forward();`;
    const { job } = await runIn(projectOf({ "job.cjs": source }), undefined, { node, env });
    expect(job.hotspots.filter(({ name }) => name === "forward")).toMatchObject([
      { line: 3, seconds: expect.closeTo(0.9, 0.7) },
      { line: 6, seconds: expect.closeTo(0.3, 0.7) },
    ]);
  });
});

test("where the caller of a built-in cannot be found, no function is named, and the report says so", async () => {
  const folder = projectOf({ "job.cjs": JOBS["end in an addon's call"] });
  const { job, report } = await runIn(folder, ["--cpu-prof", "job.cjs"]);
  expect(job.hotspots.filter(({ seconds }) => seconds > 0.4)).toEqual([]);
  expect(report.unseen).toContainEqual(expect.stringMatching(/^\d+% of the time is in built-ins or native calls/));
});
