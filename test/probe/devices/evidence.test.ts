// Holds the addon and its doubles against NVIDIA's own headers, binding and cards.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { nvidiaHeaders, root } from "../../../scripts/steps.mjs";
import { doubleEnv } from "../../doubles/build.mjs";
import { readRecording, writeReplay } from "../../doubles/recordings.mjs";
import { onDouble, runProgram, scratchDir } from "../../support/process.js";
import { describeWith, describeWithShared, python, sharedPath } from "../../support/tools.js";

describeWith("nvml.h and cuda.h", nvidiaHeaders, "the declarations", () => {
  test("agree with NVIDIA's headers", async () => {
    const flags = ["-std=c++17", "-fsyntax-only", "-Inative", "-isystem", nvidiaHeaders];
    expect(await runProgram("c++", [...flags, "test/native/abi_check.cc"])).toMatchObject({ code: 0 });
  });
});

test("the doubles also compile against the project's own declarations", async () => {
  const sources = ["test/doubles/nvml.cc", "test/doubles/cuda.cc"];
  expect(await runProgram("c++", ["-std=c++17", "-fsyntax-only", "-Inative", ...sources])).toMatchObject({ code: 0 });
});

describeWithShared("recordings/nvml-symbols-590.48.01.txt", "a real driver", (file) => {
  test("exports every NVML symbol that the addon asks for", () => {
    const asked = readFileSync(join(root, "native/driver/nvml_abi.h"), "utf8").match(/(?<=X\()nvml\w+/g);
    expect(asked.length).toBeGreaterThan(20);
    expect(readFileSync(file, "utf8").split(/\s+/)).toEqual(expect.arrayContaining(asked));
  });
});

describeWith("nvidia-ml-py", python, "NVIDIA's Python binding", () => {
  test("reads from the double what the addon reads", async () => {
    const setup = `cards 2; set 1 total 85520809984; set 1 used 5368709121; utilization 1 37 -5; power 1 312.5 -5;
      set 1 temperature 58; set 1 smClock 1755; set 1 throttle 4; process 1 self 1234567890`;
    const reference = await runProgram(python, ["scripts/verify/read_nvml.py", "1"], { env: doubleEnv(setup) });
    const { gpu } = await onDouble(setup, ({ GpuProfiler, block }) => {
      const profiler = new GpuProfiler({ device: 1 });
      block(3000);
      return profiler.stop();
    });
    const { counterWatts, ...expected } = JSON.parse(reference.stdout);
    expect({
      ...gpu.device,
      usedBytes: gpu.memoryUsedPeakBytes.value,
      processBytes: gpu.processMemoryPeakBytes.value,
      utilization: gpu.utilizationMeanPercent.value,
      watts: gpu.powerPeakWatts.value,
      celsius: gpu.temperaturePeakCelsius.value,
      smHertz: gpu.smClockMeanHertz.value,
      memoryHertz: gpu.memoryClockMeanHertz.value,
      powerCapped: gpu.throttleReasons.value.includes("powerCap"),
    }).toMatchObject(expected);
    expect(Math.abs(gpu.powerMeanWatts.value / counterWatts - 1)).toBeLessThan(0.1);
  });
});

function meanOf(rows, key, from, to) {
  const overlap = (row, i) => Math.max(0, Math.min(to, rows[i + 1]?.time ?? to) - Math.max(from, row.time));
  return rows.reduce((sum, row, i) => sum + row[key] * overlap(row, i), 0) / (to - from);
}

/** Plays a recording in real time, with one section between each two of `edges`. */
function replay(rows, edges) {
  const file = join(scratchDir(), "rows.txt");
  writeReplay(rows, file);
  const scenario = ({ GpuProfiler, gpu, block, input }) => {
    const profiler = new GpuProfiler();
    const origin = performance.now();
    gpu(`replay 0 ${input.file}`);
    const now = () => (performance.now() - origin) / 1000;
    block(1000 * (input.edges[0] - now()));
    return input.edges.slice(1).map((edge) => {
      const [from, section] = [now(), profiler.section("span")];
      block(1000 * (edge - now()));
      return { from, to: now(), ...section.end().gpu };
    });
  };
  return onDouble("", scenario, { input: { file, edges } });
}

describeWithShared("recordings", "a replayed card", () => {
  test("RTX 4090, one long kernel: idle and busy each get their own power and utilization", async () => {
    const { rows, edges } = readRecording(sharedPath("recordings/rtx4090-step"));
    const [idle, busy] = await replay(rows, [0.4, edges[0], edges[1]]);
    expect(idle.utilizationMaxPercent.value).toBe(0);
    expect(busy.utilizationMaxPercent.value).toBe(100);
    expect(busy.utilizationMeanPercent.value).toBeCloseTo(meanOf(rows, "utilization", busy.from, busy.to), -0.7);
    expect(busy.powerMeanWatts.value / meanOf(rows, "watts", busy.from, busy.to)).toBeCloseTo(1, 1.2);
    expect(idle.powerMeanWatts.value).toBeLessThan(70);
  });

  test("A100, 52 ms on and off: the long span reads half busy, and no short one claims to be measured", async () => {
    const { rows, edges } = readRecording(sharedPath("recordings/a100-square-wave"));
    const spans = await replay(rows, [...edges.slice(10, 31), edges[130]]);
    const long = spans.pop();
    expect(long.utilizationMeanPercent.quality).toBe("measured");
    expect(long.utilizationMeanPercent.value).toBeCloseTo(50, -1);
    expect(long.powerMeanWatts.value / meanOf(rows, "watts", long.from, long.to)).toBeCloseTo(1, 1);
    const qualities = spans.flatMap((span) => [span.utilizationMeanPercent.quality, span.energyJoules.quality]);
    expect(new Set(qualities)).toEqual(new Set(["estimated"]));
  });
});
