// Jobs that know nothing of tensorglass, in files of their own, under `tensorglass run`.
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { cli, reportOf } from "./cli.js";
import { runOrReplay } from "./recordings.js";

/** One line, for the top of a CommonJS job. `SPIN(ms)` in a job is a busy loop on that very line. */
export const SETUP = `const tf = require("@tensorflow/tfjs"); tf.enableProdMode();
  const modelOf = (rate = 0.01) => { const made = tf.sequential({ layers: [tf.layers.dense({ units: 1, inputShape: [4] })] });
  made.compile({ optimizer: tf.train.sgd(rate), loss: "meanSquaredError" }); return made; };
  const [model, xs, ys] = [modelOf(), tf.ones([8, 4]), tf.ones([8, 1])];
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));`.replaceAll("\n", "");

export const withSpins = (source) =>
  source.replace(
    /SPIN\(([^()]*)\)/g,
    "for (let end = Date.now() + ($1), n = 1; Date.now() < end; ) for (let k = 0; k < 2e4; k++) globalThis.sink = n = (n * 31 + k) | 0",
  );

/** A folder with these files, from which the project's packages can be loaded. */
export function projectOf(files) {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  for (const [name, source] of Object.entries(files)) writeFileSync(join(folder, name), withSpins(source));
  return folder;
}

export async function runIn(folder, args = ["job.cjs"], { flags = [], node = process.execPath, env = {} } = {}) {
  const out = mkdtempSync(join(folder, "run-"));
  const result = await runOrReplay(folder, out, [args, flags, node, env], () =>
    cli(["run", "--full", "--out", out, ...flags, "--", node, ...args], { cwd: folder, env }),
  );
  const report = await reportOf(out);
  const [, job] = report.processes;
  const sections = Object.fromEntries(job?.sections.map((section) => [section.path, section]) ?? []);
  return { ...result, out, report, job, sections, kinds: report.findings.map(({ kind }) => kind) };
}

/** `code` begins on line 2, after `SETUP`. */
export const runJob = (code, options) => runIn(projectOf({ "job.cjs": `${SETUP}\n${code}` }), undefined, options);
