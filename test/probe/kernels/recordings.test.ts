// Real recordings through the shipped addon. TENSORGLASS_TRACES names another folder of them.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cuptiFolders, hasCuptiDouble } from "../../doubles/build.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { runNode, scratchDir } from "../../support/process.js";
import { describeWith, sharedPath } from "../../support/tools.js";
import { cuptiEnv } from "./support.js";

const folder = process.env.TENSORGLASS_TRACES ?? sharedPath("traces");
const read = (name) => (existsSync(join(folder, name)) ? JSON.parse(readFileSync(join(folder, name), "utf8")) : null);
const [expected, names] = [read("expected.json"), read("kernel-names.json")];
const DIRECTIONS = { hostToDevice: "HtoD", deviceToHost: "DtoH", deviceToDevice: "DtoD", peerToPeer: "PtoP" };

async function replay(trace, settings = {}) {
  const args = ["test/probe/kernels/replay.mjs", JSON.stringify({ folder, trace, ...settings })];
  const { code, stdout, stderr } = await runNode(args, { env: cuptiEnv() });
  expect([code, stderr]).toEqual([0, ""]);
  return JSON.parse(stdout);
}

const nanoseconds = (...figures) => Math.round(1e9 * figures.reduce((sum, { value }) => sum + value, 0));

function asExpected({ busySeconds, kernelCount, kernelSeconds, copies, memsets }) {
  const bytes = Object.entries(DIRECTIONS).map(([direction, name]) => [name, copies[direction].bytes.value]);
  return {
    count: [...Object.values(copies), memsets].reduce((sum, { count }) => sum + count.value, kernelCount.value),
    busy_ns: nanoseconds(busySeconds),
    kernel_ns: nanoseconds(kernelSeconds),
    memcpy_ns: nanoseconds(...Object.values(copies).map(({ seconds }) => seconds)),
    memset_ns: nanoseconds(memsets.seconds),
    copy_bytes: Object.fromEntries(bytes.filter(([, value]) => value > 0)),
  };
}

function expectExact(profile, { steps, all, top_kernels: top, no_launch_record: unlaunched }) {
  const found = steps.map(({ name }) => profile.sections.find(({ path }) => path === name));
  const wanted = ({ count, busy_ns, kernel_ns, memcpy_ns, memset_ns, copy_bytes }) => ({
    count,
    busy_ns,
    kernel_ns,
    memcpy_ns,
    memset_ns,
    copy_bytes,
  });
  expect([...found, profile.total].map(asExpected)).toEqual([...steps, all].map(wanted));
  expect(found.map(({ busySeconds }) => busySeconds.quality)).toEqual(steps.map(() => "measured"));
  // Kernels of equal time may come in any order.
  const rows = profile.kernels.map(({ name, calls, seconds }) => [name, calls, Math.round(1e9 * seconds)]);
  expect(rows.slice(0, top.length).map((row) => row[2])).toEqual(top.map(({ total_ns }) => total_ns));
  for (const { name, count, total_ns } of top) expect(rows).toContainEqual([names?.[name] ?? name, count, total_ns]);
  expect(profile.records).toMatchObject({ dropped: 0, untimed: 0, unattributed: unlaunched.count });
}

if (process.env.TENSORGLASS_TRACES && Object.keys(expected ?? {}).length === 0)
  throw new Error(`TENSORGLASS_TRACES: ${folder} has no expected.json that lists a trace.`);
if (!expected) test.skip("recorded kernels (needs ../shared/traces)");
else
  describeWith("cupti.h", hasCuptiDouble, "recorded kernels", () => {
    describe.each(Object.keys(expected))("%s", (trace) => {
      const firstId = () =>
        Number(/^launch(?:,[^,]*){6},(\d+)/m.exec(readFileSync(join(folder, `${trace}.csv`), "utf8"))[1]);

      test.each([
        ["as recorded", () => ({})],
        ["shuffled and late", () => ({ setup: "shuffle 16", isLate: true })],
        ["with ids that wrap", () => ({ idShift: 2 ** 32 - firstId() - 20_000 })],
        ["read by the real CUPTI", () => ({ setup: `reader ${join(cuptiFolders[13], "lib/libcupti.so.13")}` })],
      ])("is exact, %s", async (_, settings) => expectExact(await replay(trace, settings()), expected[trace]));

      test.skipIf(expected[trace].all.count < 500).each([
        ["drop", "dropped", "The run lost"],
        ["zero", "untimed", "have no times"],
      ])("is an estimate with `%s 50`, and says how many", async (verb, key, reason) => {
        const { records, sections } = await replay(trace, { setup: `${verb} 50` });
        expect(records[key]).toBe(Math.floor(expected[trace].all.count / 50));
        expect(sections[0].busySeconds).toMatchObject({
          quality: "estimated",
          reason: expect.stringContaining(reason),
        });
      });

      test("is stored as it was live, and exported with an arrow to each operation", async () => {
        const runDir = scratchDir();
        const live = await replay(trace, { runDir });
        const [{ kernels }] = (await reportOf(runDir)).processes;
        expectExact(kernels, expected[trace]);
        expect(kernels.kernels).toEqual(live.kernels);
        const { traceEvents } = JSON.parse((await cli(["export", runDir, "--format", "perfetto"])).stdout);
        const inSteps = expected[trace].steps.reduce((sum, { count }) => sum + count, 0);
        const countOf = (wanted) => traceEvents.filter(wanted).length;
        expect(countOf(({ cat }) => cat === "kernel" || cat === "memory")).toBe(inSteps);
        expect(countOf(({ ph }) => ph === "f")).toBe(inSteps);
      });
    });

    test.skipIf(!expected["launch-bound"] && process.env.TENSORGLASS_TRACES).each([
      ["launch-bound", true],
      ["single-stream", false],
    ])("launchBound on %s is %s", async (trace, isFound) => {
      const runDir = scratchDir();
      const { sections } = await replay(trace, { runDir, hasOneName: true });
      expect((await reportOf(runDir)).findings.some(({ kind }) => kind === "launchBound")).toBe(isFound);
      // But for the edges of the recording, idle time is what the GPU's span leaves.
      const { gpu_span_ns: span, all } = expected[trace];
      expect(sections[0].idleSeconds.value).toBeGreaterThan((0.97 * (span - all.busy_ns)) / 1e9);
    });
  });
