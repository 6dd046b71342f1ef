import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { GpuProfiler } from "tensorglass";
import { expect, test } from "vitest";
import { durationOnly } from "../../../src/figures/reading.js";
import { Totals } from "../../../src/figures/totals.js";
import { encodeTotals } from "../../../src/format/section-values.js";
import { cli, reportOf } from "../../support/cli.js";
import { projectOf, runIn } from "../../support/job.js";
import { onDouble, scratchDir } from "../../support/process.js";

const LIMIT = 200_000;

test("past its limit a file all but stops growing, and its sections still add up to the live ones", async () => {
  const runDir = scratchDir();
  const job = async ({ GpuProfiler, block, sleep, input }) => {
    const profiler = new GpuProfiler({ ...input, stacks: true });
    let step = 0;
    for (const end = Date.now() + 3000; Date.now() < end || step < 20_000; step++) {
      profiler.measure("step", () => profiler.measure("inner", () => step % 500 === 0 && block(3)));
      profiler.logMetrics({ loss: step === 15_000 ? Number.NaN : 1 }, { step });
      if (step % 10 === 0) await sleep(1);
    }
    profiler.measure("late", () => block(5));
    return { sections: profiler.sections(), seconds: profiler.stop().durationSeconds.value };
  };
  const live = await onDouble("utilization 0 60 -5; power 0 200 -5", job, { input: { runDir, maxRunBytes: LIMIT } });

  // Whole, it would have 8 MB. The addon writes five times a second, so the limit is passed by that much.
  expect(statSync(join(runDir, "rank-0.jsonl")).size).toBeLessThan(LIMIT + 1e6);
  const text = readFileSync(join(runDir, "rank-0.jsonl"), "utf8");
  const later = text.slice(text.indexOf('{"type":"sizeLimit"'));
  // A round has about 10 KB here, so there is one for each doubling of the run's length, and a last one.
  const rounds = later.match(/"type":"sizeLimit"/g).length;
  expect(rounds).toBeLessThanOrEqual(3 + Math.log2(live.seconds));
  expect(later.length / rounds).toBeLessThan(LIMIT / 8);
  expect(later).not.toMatch(/"type":"(section|sampled)"/);

  const { processes, warnings, unseen, findings, state, totals } = await reportOf(runDir);
  expect(processes[0].sections.map(({ path }) => path)).toEqual(["step", "step/inner", "late"]);
  live.sections.forEach((section, index) => {
    const stored = processes[0].sections[index];
    expect(stored).toMatchObject({ count: section.count, unfinished: 0 });
    expect(stored.hostMemoryPeakBytes.value).toBe(section.hostMemoryPeakBytes.value);
    for (const key of ["minSeconds", "p50Seconds", "p99Seconds", "maxSeconds", "meanSeconds"])
      expect(stored[key]).toBeCloseTo(section[key], 9);
    expect(stored.gpu.energyJoules.value).toBeCloseTo(section.gpu.energyJoules.value, 6);
  });
  expect(totals.energyJoules.value / (200 * live.seconds)).toBeCloseTo(1, 1);
  expect(totals.utilizationMeanPercent).toMatchObject({ value: expect.closeTo(60), quality: "measured" });
  expect(state).toBe("finished");
  expect(warnings).toEqual([
    expect.stringMatching(/neared its limit of 195 KB .* sections and requests are kept as totals/),
  ]);
  expect(unseen).toContainEqual(expect.stringMatching(/^Past the size limit/));
  expect(findings.map(({ kind }) => kind)).toContain("nonFinite");
  expect((await cli(["export", runDir, "--format", "csv"])).stderr).toContain("passed its size limit");
});

test.each([
  [["--max-size", "0.1"], 1],
  [[], 0],
])("run %j counts every request, with %i note of a limit", async (flags, notes) => {
  const job = `const http = require("node:http"); const server = http.createServer((_, response) => response.end());
    server.listen(0, "127.0.0.1", async () => {
      const options = { host: "127.0.0.1", port: server.address().port };
      for (let i = 0; i < 5000; i++) await new Promise((done) => http.get(options, (answer) => done(answer.resume())));
      server.close();
    });`;
  const { sections, job: process, report, out } = await runIn(projectOf({ "job.cjs": job }), undefined, { flags });
  expect([sections["GET /"].count, process.requests[0].count]).toEqual([5000, 5000]);
  expect(report.warnings).toHaveLength(notes);
  const bytes = readdirSync(out).reduce(
    (sum, name) => sum + (/jsonl$/.test(name) && statSync(join(out, name)).size),
    0,
  );
  expect(bytes > 450_000).toBe(notes === 0);
});

test("totals that are stored in any pieces give the count and the quantiles of the whole", () => {
  const duration = fc.integer({ min: 1, max: 1e9 }).map((n) => n / 1e6);
  fc.assert(
    fc.property(fc.array(fc.array(duration, { minLength: 1 }), { minLength: 1 }), (pieces) => {
      const merged = new Totals();
      for (const piece of pieces) {
        const totals = new Totals();
        for (const seconds of piece) totals.add(durationOnly(seconds));
        const stored = JSON.parse(JSON.stringify(encodeTotals(totals)));
        merged.add(durationOnly(stored.d), stored);
      }
      const sorted = pieces.flat().sort((a, b) => a - b);
      const { minSeconds, p50Seconds, maxSeconds } = merged.durations();
      expect([merged.count, minSeconds, maxSeconds]).toEqual([sorted.length, sorted[0], sorted.at(-1)]);
      expect(Math.abs(p50Seconds / sorted[Math.ceil(sorted.length / 2) - 1] - 1)).toBeLessThan(0.004);
    }),
    { seed: 1 },
  );
});

test("a limit that is no size is refused, with what is allowed", async () => {
  expect(() => new GpuProfiler({ maxRunBytes: 512 })).toThrow(/maxRunBytes.*100,?000/);
  const refused = await cli(["run", "--max-size", "1GB", "--", "true"]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/--max-size <MB>.*a number from 0.1/) });
});
