// False alarms: healthy jobs under `tensorglass run`, while another process keeps a core busy.
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { run } from "../steps.mjs";
import { report } from "./harness.mjs";

const RUNS = Math.ceil(20 * Number(process.env.BENCH_SCALE ?? 1));
const SHAPES = ["fit", "fitDataset", "convolution", "minimize", "twoModels"];

function falseAlarms() {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const neighbour = spawn(process.execPath, ["-e", "for (;;);"], { stdio: "ignore" });
  process.on("exit", () => neighbour.kill());
  // Beside a card, a job on the CPU is rightly told so.
  const options = { quiet: true, env: { ...process.env, LD_LIBRARY_PATH: "" } };
  const cli = (...args) => run(process.execPath, ["dist/cli.js", ...args], options);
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
  neighbour.kill();
  rmSync(folder, { recursive: true });
}

export const benchmarks = { "false alarms": { run: falseAlarms } };
