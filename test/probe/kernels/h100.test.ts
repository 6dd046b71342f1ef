// What an H100's CUPTI gave for whole jobs, and the cases that its headers describe.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { kernelLabels } from "../../../src/figures/kernel-text.js";
import { hasCuptiDouble } from "../../doubles/build.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { inProcess, scratchDir } from "../../support/process.js";
import { describeWith, describeWithShared } from "../../support/tools.js";
import { cuptiEnv, onCupti } from "./support.js";

const exactly = (value) => ({ value, quality: "measured", reason: null });
const byPath = (sections) => Object.fromEntries(sections.map((each) => [each.path, each]));

async function traceScripts({ GpuProfiler, cupti, block, toTable, input: { scripts, runDir } }) {
  const profiler = new GpuProfiler({ kernels: true, runDir });
  for (const [name, script, ms = 0] of scripts) profiler.measure(name, () => [cupti(script), block(ms)]);
  const [summary, profile] = [profiler.stop(), await profiler.kernels()];
  return { summary, profile, table: toTable(profile, { top: 100 }), sections: profiler.sections() };
}

const trace = (scripts, runDir?) => onCupti(traceScripts, { input: { scripts, runDir } });

describeWith("cupti.h", hasCuptiDouble, "a trace", () => {
  describeWithShared("h100/cupti", "of an H100", (folder) => {
    test.each(["llama-decode", "ort", "tfjs-small"])(
      "%s has the figures of its README, live and stored",
      async (name) => {
        const row = readFileSync(join(folder, "../README.md"), "utf8").split(`| \`${name}\` |`)[1].split("\n")[0];
        const [count, inGraphs, nanoseconds, bytes] = row.split("|").map((cell) => Number(cell.replaceAll(",", "")));
        const runDir = scratchDir();
        const { profile, table, summary } = await trace([["job", `play ${join(folder, name)}`]], runDir);
        const { processes, totals } = await reportOf(runDir);
        for (const { total, sections, records, error } of [profile, processes[0].kernels]) {
          for (const each of [total, sections[0]]) {
            expect(each).toMatchObject({
              kernelCount: exactly(count),
              graphKernelCount: exactly(inGraphs),
              busySeconds: exactly(nanoseconds / 1e9),
              allocatedPeakBytes: exactly(bytes),
            });
          }
          expect([error, ...Object.values(records)]).toEqual([null, 0, 0, 0, 0, 0, 0]);
        }
        for (const each of [summary.gpu, totals, processes[0].sections[0]])
          expect(each.allocatedPeakBytes).toEqual(exactly(bytes));
        const labels = table
          .split(/^Kernel .*\n.*\n/m)[1]
          .split("\n")
          .map((line) => line.split("  ")[0]);
        expect(new Set(labels).size).toBe(profile.kernels.length);
      },
    );
  });

  test("names the sections that launched each kernel", async () => {
    const runDir = scratchDir();
    const { profile, table } = await trace(
      [
        ["a", "run 1000 x\nrun 1000 x"],
        ["b", "run 5000 x\nrun 1000 y"],
      ],
      runDir,
    );
    const sections = [
      { path: "b", calls: 1, seconds: 5e-6 },
      { path: "a", calls: 2, seconds: 2e-6 },
    ];
    expect(profile.kernels[0]).toMatchObject({ name: "x", sections });
    expect((await reportOf(runDir)).processes[0].kernels.kernels).toEqual(profile.kernels);
    for (const text of [table, (await cli(["report", runDir, "--full"])).stdout])
      expect(text).toMatch(/^x .* b and 1 more$/m);
  });

  test("gives nested sections the peaks of allocations that a naive model does", async () => {
    const move = fc.oneof(
      fc.constantFrom("begin", "end"),
      fc.record({ address: fc.nat(4), bytes: fc.integer({ min: 1, max: 1000 }) }),
    );
    const [moves] = fc.sample(fc.array(move, { minLength: 300, maxLength: 300 }), { seed: 28, numRuns: 1 });
    const { expected, sections } = await onCupti(
      ({ GpuProfiler, cupti, input: moves }) => {
        cupti("shuffle 7");
        const profiler = new GpuProfiler({ kernels: true });
        const [open, blocks, expected] = [[], new Map(), {}];
        moves.forEach((move, index) => {
          if (move === "begin") open.push(profiler.section(`s${index}`));
          else if (move === "end") open.pop()?.end();
          else if (blocks.delete(move.address)) cupti(`release ${move.address} 0`);
          else cupti(`allocate ${move.address} ${blocks.set(move.address, move.bytes).get(move.address)}`);
          const level = [...blocks.values()].reduce((a, b) => a + b, 0);
          for (const { name } of open) expected[name] = Math.max(expected[name] ?? 0, level);
        });
        profiler.stop();
        return { expected, sections: profiler.sections() };
      },
      { input: moves },
    );
    expect(Object.fromEntries(sections.map(({ name, gpu }) => [name, gpu.allocatedPeakBytes.value]))).toEqual(expected);
  });

  test("that begins when the process has a context says that earlier allocations are missing", async () => {
    const env = { ...cuptiEnv(), GPU_DOUBLE: "set 0 context 1" };
    const { sections } = await inProcess(traceScripts, {
      env,
      input: { scripts: [["a", "release 1 50\nallocate 2 7"]] },
    });
    expect(sections[0].gpu.allocatedPeakBytes).toMatchObject({
      value: 7,
      reason: expect.stringContaining("before tracing"),
    });
  });

  describe("blames no other profiler, and hides no loss,", () => {
    test("for launches that are captured, or of a host function", async () => {
      const calls = [
        "cuStreamBeginCapture_v2",
        "cuLaunchKernel",
        "cuMemcpyAsync",
        "cuStreamEndCapture",
        "cuLaunchHostFunc",
      ];
      const { profile } = await trace([["a", calls.map((call, at) => `launch ${at + 1} ${call}`).join("\n")]]);
      expect(profile).toMatchObject({ error: null, sections: [{ kernelCount: exactly(0), launches: 0 }, {}] });
    });

    test("beside a cooperative kernel", async () => {
      const { profile } = await trace([
        ["a", "launch 1 cuLaunchKernel\nlaunch 2 cuLaunchCooperativeKernel\nrecord kernel 2 10 10 7 0"],
      ]);
      expect(profile.total.kernelCount.reason).toBe("1 of its kernel launches have no record.");
    });
  });

  test("counts each copy of a batch", async () => {
    const { profile } = await trace([["a", "batch 5\nmove HtoD 4096"]]);
    expect(profile.total.copies.hostToDevice).toMatchObject({ count: exactly(5), bytes: exactly(4096) });
  });

  test("takes no step of the wall clock for idle time", async () => {
    const { profile } = await trace([["a", "run 1000\nleap 3600\nrun 1000"]]);
    expect(profile.total.idleSeconds.value).toBeLessThan(60);
  });

  test("that a fatal error ends makes up no idle time, and calls CUPTI no more", async () => {
    const { profile } = await trace([
      ["a", "run 1000\nfatal 999", 1500],
      ["b", "run 1000", 300],
    ]);
    expect(profile.error).toContain("fatal error (999)");
    expect(byPath(profile.sections).b).toBeUndefined();
    expect(profile.total.idleSeconds.value ?? 0).toBeLessThan(1);
  });

  test("keeps kernels that overlap on one stream on tracks of their own in Perfetto", async () => {
    const runDir = scratchDir();
    const zero = BigInt(Date.now() + 60_000) * 1_000_000n;
    const kernel = (id, at) => `launch ${id} cuLaunchKernel\nrecord kernel ${id} ${zero + BigInt(at)} 10000 7 0`;
    await trace([["a", [kernel(1, 0), kernel(2, 8000), kernel(3, 30_000)].join("\n")]], runDir);
    const { traceEvents } = JSON.parse((await cli(["export", "--format", "perfetto", runDir])).stdout);
    const [first, second, third] = traceEvents.filter(({ cat }) => cat === "kernel").map(({ tid }) => tid);
    expect(second).not.toBe(first);
    expect(third).toBe(first);
  });
});

test("kernels that differ only in their template arguments get short labels that differ", () => {
  const names = [
    "void each<4, ops::Mul<float> >(int)",
    "void each<4, ops::Add<float> >(int)",
    "void each<2, ops::Add<float> >(int)",
    "other(int)",
  ];
  expect([...kernelLabels(names).values()]).toEqual(["each<…4, Mul>", "each<…4, Add>", "each<…2>", "other"]);
  const name = fc
    .array(fc.constantFrom("1", "2", "float", "a::B"), { minLength: 1, maxLength: 4 })
    .map((words) => `void k<${words.join(", ")}>()`);
  fc.assert(
    fc.property(fc.uniqueArray(name), (all) => new Set(kernelLabels(all).values()).size === all.length),
    { seed: 28 },
  );
});
