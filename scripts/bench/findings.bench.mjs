// How often findings are right under `tensorglass run`, while other processes keep cores busy.
import { spawn, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { run } from "../steps.mjs";
import { errorsOf } from "./budget-errors.mjs";
import { report } from "./harness.mjs";

const [RUNS, KILLS] = [10, 50].map((count) => Math.ceil(count * Number(process.env.BENCH_SCALE ?? 1)));
const SHAPES = [
  "fit",
  "fitDataset",
  "convolution",
  "minimize",
  "twoModels",
  "short",
  "busyServer",
  "quietServer",
  "batchInference",
];

// Beside a card, a job on the CPU is rightly told so.
const env = { ...process.env, LD_LIBRARY_PATH: "" };
const cli = (...args) => run(process.execPath, ["dist/cli.js", ...args], { quiet: true, env });

function keepBusy(cores) {
  for (let core = 0; core < cores; core++) {
    const neighbour = spawn(process.execPath, ["-e", "for (;;);"], { stdio: "ignore" });
    neighbour.unref();
    process.on("exit", () => neighbour.kill());
  }
}

function falseAlarms() {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  keepBusy(1);
  for (const shape of SHAPES) {
    const titles = Array.from({ length: RUNS }, (_, index) => {
      const out = join(folder, `${shape}-${index}`);
      cli("run", "--out", out, "--", process.execPath, "scripts/bench/healthy-job.mjs", shape);
      const { findings } = JSON.parse(cli("report", out, "--json"));
      return findings.flatMap(({ kind, title, evidence }) => (kind === "cpuBackend" ? [] : `${title}. ${evidence}`));
    }).flat();
    report(`findings in ${RUNS} runs of ${shape}`, titles.length, "", { atMost: 0 });
    for (const title of titles) console.log(`    ${title}`);
  }
  rmSync(folder, { recursive: true });
}

function plantedShares() {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  for (const shape of ["loop", "quietServer", "nativeThreads", "pythonChild"]) {
    const out = join(folder, shape);
    const truth = JSON.parse(cli("run", "--out", out, "--", process.execPath, "scripts/bench/planted-job.mjs", shape));
    const { part, sum } = errorsOf(JSON.parse(cli("report", out, "--json")).processes[1].timeBudget, truth);
    report(`${shape}: worst part`, part, "points", { atMost: 5 });
    report(`${shape}: sum`, sum, "%", { atMost: 1 });
  }
  rmSync(folder, { recursive: true });
}

function kills() {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const job = "scripts/bench/killed-job.mjs";
  const line = readFileSync(job, "utf8").split("kept.push")[0].split("\n").length;
  keepBusy(availableParallelism());
  const verdicts = Array.from({ length: KILLS }, (_, index) => {
    const out = join(folder, String(index));
    spawnSync(process.execPath, ["dist/cli.js", "run", "--out", out, "--", process.execPath, job], { env });
    const { findings } = JSON.parse(cli("report", out, "--json"));
    return {
      line: findings.some(({ kind, title }) => kind === "leak" && title.endsWith(`killed-job.mjs:${line}`)),
      section: findings[0]?.evidence.includes('in "step/checkpoint"'),
    };
  });
  for (const what of ["line", "section"]) {
    const right = verdicts.filter((verdict) => verdict[what]).length;
    report(`kills of ${KILLS} with the right ${what}`, right, "", { atLeast: KILLS });
  }
  rmSync(folder, { recursive: true });
}

export const benchmarks = {
  "planted shares": { run: plantedShares },
  "false alarms": { run: falseAlarms },
  "kills of a leaking job": { run: kills },
};
