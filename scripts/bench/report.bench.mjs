import { existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { GpuProfiler } from "tensorglass";
import { generateRun } from "../generate-run.mjs";
import { run } from "../steps.mjs";
import { block, interleave, quiet, ratios, report, timeMs } from "./harness.mjs";

const MB = 2 ** 20;
const RECORDING = "../shared/recordings/a100-square-wave.csv";
const PRINT_PEAK = "data:text/javascript,process.on('exit', () => console.log('peak', process.resourceUsage().maxRSS))";

/** A real card's readings over and over, or a wave where they are not at hand. */
function changingSensors() {
  const rows = existsSync(RECORDING)
    ? readFileSync(RECORDING, "utf8")
        .trim()
        .split("\n")
        .slice(1)
        .map((line) => line.split(", ").map(Number))
    : Array.from({ length: 997 }, (_, i) => [0, 50 + 49 * Math.sin(i), 0, 60 + (i % 9), 1410, 200 + 99 * Math.sin(i)]);
  return (t) => {
    const tick = Math.round(5 * t);
    const [, utilization, , temperature, megahertz, power] = rows[(13 * tick) % rows.length];
    return {
      utilization,
      temperature,
      smClock: 1e6 * megahertz,
      power,
      cpu: 100 + (tick % 83) / 10,
      hostMemory: 3e9 + 4096 * (tick % 911),
    };
  };
}

/** What a profiler writes beyond the values that the generator knows. */
function furtherFields(runDir) {
  const profiler = new GpuProfiler({ ...quiet, runDir });
  profiler.measure("step", () => block(1000));
  profiler.stop();
  const records = readFileSync(join(runDir, "rank-0.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
  const [header, sample, section] = ["header", "sample", "section"].map((type) =>
    records.find((each) => each.type === type),
  );
  return {
    header: { sampleExtras: header.sampleExtras, sectionExtras: header.sectionExtras },
    sample: { x: sample.x },
    section: { x: section.x, grades: section.grades },
  };
}

async function longRun() {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const fields = furtherFields(join(folder, "real"));
  const [day, tenth] = [86_400, 8640].map((seconds) =>
    generateRun(join(folder, `${seconds}`), { seconds, sensors: changingSensors(), fields, stacks: true }),
  );
  const peaks = { [day]: [], [tenth]: [] };
  const reporting = (runDir) => async () => {
    const print = () =>
      run(process.execPath, ["--import", PRINT_PEAK, "dist/cli.js", "report", runDir], { quiet: true });
    return (await timeMs(() => peaks[runDir].push(print().match(/^peak (\d+)/m)[1] / 1024))) / 1000;
  };
  const parse = async () =>
    (await timeMs(() =>
      readFileSync(join(day, "rank-0.jsonl"), "latin1")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).t),
    )) / 1000;
  const seconds = await interleave(3, { parse, day: reporting(day), tenth: reporting(tenth) });
  report("file of 24 hours", statSync(join(day, "rank-0.jsonl")).size / MB, "MB", { atMost: 250 });
  report("only parsing its lines", seconds.parse, "s");
  report("report", seconds.day, "s", { atMost: 20 });
  report("its peak memory", peaks[day], "MB", { atMost: 500 });
  report("report.html", statSync(join(day, "report.html")).size / MB, "MB", { atMost: 5 });
  report("time, beside a run a tenth as long", ratios(seconds.day, seconds.tenth), "×", { atMost: 11 });
  report("memory, beside the same", ratios(peaks[day], peaks[tenth]), "×", { atMost: 1.25 });
  rmSync(folder, { recursive: true });
}

async function importTime() {
  // Reading extra certificates can triple a bare start.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: "" };
  const start = (source) => () => timeMs(() => run(process.execPath, ["--input-type=module", "-e", source], { env }));
  const { bare, importing } = await interleave(150, { bare: start(""), importing: start('import "tensorglass"') });
  report("a bare Node start", bare, "ms");
  report(
    'what import "tensorglass" adds to it',
    ratios(importing, bare).map((ratio) => ratio - 1),
    "×",
  );
}

export const benchmarks = { "a run of 24 hours": { run: longRun }, "import time": { run: importTime } };
