// Records the jobs of the tests that replay them anew: of the test files that are named, or of all.
import { readdirSync, rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { root, tool } from "./steps.mjs";

process.chdir(root);

const RECORDINGS = "test/recordings";
const recorded = readdirSync(RECORDINGS, { recursive: true }).filter((name) => name.endsWith(".br"));
const named = process.argv.slice(2).map((file) => relative("test", file).replace(/\.test\.ts$/, ""));
const suites = named.length > 0 ? named : [...new Set(recorded.map(dirname))];

for (const suite of suites) rmSync(join(RECORDINGS, suite), { recursive: true, force: true });
// One at a time, since a recording should be of a quiet machine.
tool("vitest", ["run", "--maxWorkers=1", ...suites.map((suite) => `test/${suite}.test.ts`)], {
  env: { ...process.env, RECORD_JOBS: "1" },
});
