// Usage: node replay.mjs SETTINGS. Plays a recorded trace through the double of libcupti, with a section for each of its
// steps, and prints the profile. `../shared/traces/SOURCES.md` describes the files.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { kit } from "../../support/scenario-kit.mjs";

const { folder, trace, runDir, setup = "", idShift = 0, isLate, hasOneName } = JSON.parse(process.argv[2]);
const [head, ...lines] = readFileSync(join(folder, `${trace}.csv`), "utf8")
  .trim()
  .split(/\r?\n/);
const rows = lines.map((line) => Object.fromEntries(line.split(",").map((cell, at) => [head.split(",")[at], cell])));
const namesFile = join(folder, "kernel-names.json");
const names = existsSync(namesFile) ? JSON.parse(readFileSync(namesFile, "utf8")) : {};

const DRIVER_CALLS = {
  Graph: "cuGraphLaunch",
  Memcpy: "cuMemcpyAsync",
  Memset: "cuMemsetD8Async",
  Launch: "cuLaunchKernel",
};
const idOf = ({ correlation }) => (Number(correlation) + idShift) % 2 ** 32;

const profiler = new kit.GpuProfiler({ kernels: true, runDir, logger: kit.logger });
if (setup && kit.cupti(setup) === 0 && setup.startsWith("reader")) throw new Error("the real libcupti did not load");
const zero = BigInt(Date.now()) * 1_000_000n;
const startMs = performance.now();

const events = rows.flatMap((row) => {
  const [start, length] = [Number(row.start_ns), Number(row.duration_ns)];
  if (row.kind === "annotation" && row.name.startsWith("ProfilerStep")) {
    let section;
    const begin = () => {
      section = profiler.section(hasOneName ? "step" : row.name);
    };
    return [
      [start, 1, begin],
      [start + length, 0, () => section.end()],
    ];
  }
  if (row.kind === "launch") {
    const [, call] = Object.entries(DRIVER_CALLS).find(([word]) => row.name.includes(word));
    return [[start, 2, () => kit.cupti(`launch ${idOf(row)} ${call} ${row.thread === "1" ? "" : "other"}`)]];
  }
  if (!row.stream) return [];
  const kind = row.kind === "memcpy" ? row.name.split(" ")[1] : row.kind;
  const name = kind === "kernel" ? (names[row.name] ?? row.name) : "";
  const record = `record ${kind} ${idOf(row)} ${zero + BigInt(start)} ${length} ${row.stream} ${row.bytes || 0} ${name}`;
  // A late record comes in the step after, or at the very end.
  const delay = isLate ? [0, 3e8, 1e12][Math.floor(start / 1000) % 3] : 0;
  return [[start + length + delay, 3, () => kit.cupti(record)]];
});

for (const [index, [nanoseconds, , act]] of events.sort((a, b) => a[0] - b[0] || a[1] - b[1]).entries()) {
  while (hasOneName && performance.now() - startMs < nanoseconds / 1e6);
  act();
  if (isLate && index % 3000 === 0) await profiler.kernels();
}
const profile = await profiler.kernels();
profiler.stop();
console.log(JSON.stringify(profile));
