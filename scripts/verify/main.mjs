// Compares tensorglass with known allocations, known loads and NVIDIA's own tools, on a real card.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { release } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { GpuProfiler } from "tensorglass";
import { checks } from "./checks.mjs";
import { compileWorkload, hasNvcc } from "./compile.mjs";

const { values } = parseArgs({
  options: {
    out: { type: "string", default: "verify-gpu.json" },
    python: { type: "string", default: "python3" },
    // Further files of libcupti to try, beside the one that tensorglass finds.
    cupti: { type: "string", multiple: true, default: [] },
    // A folder from which node-llama-cpp loads, and a model for it in place of one with random weights.
    llama: { type: "string" },
    gguf: { type: "string" },
    // These two let the tests run the checks on a driver double.
    workload: { type: "string" },
    scale: { type: "string", default: "1" },
  },
});

function giveUp(reason) {
  console.error(`Nothing was checked. ${reason}`);
  process.exit(2);
}

let device;
try {
  device = new GpuProfiler({ required: true }).stop().gpu.device;
} catch (error) {
  giveUp(`This check needs a real GPU. ${error.message}`);
}
if (!values.workload && !hasNvcc()) giveUp("It needs nvcc on PATH, from the CUDA toolkit 11.6 or later.");
const workloadFile = values.workload ? resolve(values.workload) : compileWorkload();
const workload = values.workload ? await import(workloadFile) : createRequire(import.meta.url)(workloadFile);
const { python, out, llama, gguf } = values;
const context = {
  device,
  workload,
  workloadFile,
  python,
  out,
  llama,
  gguf,
  libraries: ["", ...values.cupti],
  scale: Number(values.scale),
};

const text = (value) => (typeof value === "number" ? String(Number(value.toPrecision(6))) : String(value));
const verdict = (row) => (row.skipped ? "skip" : row.pass === null ? "note" : row.pass ? "pass" : "FAIL");
function detail({ skipped, found, expected, tolerance, pass }) {
  if (skipped || pass === null) return skipped ?? text(found);
  if (found === expected) return text(found);
  return `${text(found)}, expected ${text(expected)}${tolerance ? ` ± ${text(tolerance)}` : ""}`;
}

console.log(`${device.name}, driver ${device.driverVersion}. Nothing else should be using this card.\n`);
const rows = [];
function add(row) {
  rows.push(row);
  console.log(`${verdict(row)}  ${row.check.padEnd(60)}${detail(row)}`);
}
for (const [name, check] of Object.entries(checks)) {
  try {
    for await (const row of check(context)) add(row);
  } catch (error) {
    add({ check: name, expected: "no error", found: error.message, pass: false });
  }
}

const machine = { date: new Date().toISOString(), node: process.version, kernel: release(), device };
writeFileSync(
  values.out,
  `${JSON.stringify({ ...machine, workload: values.workload ?? "CUDA runtime", rows }, null, 2)}\n`,
);
const count = (word) => rows.filter((row) => verdict(row) === word).length;
console.log(
  `\nChecks: ${count("pass")} pass, ${count("FAIL")} fail, ${count("skip")} skip. Attach ${values.out} to a bug report.`,
);
process.exitCode = count("FAIL") > 0 ? 1 : 0;
