// The collections that the profiler forces must not make V8 collect more often afterwards.
import { expect, test } from "vitest";
import { hasFirstRoom } from "../../src/memory/heap-room.js";
import { projectOf, runIn, SETUP } from "../support/job.js";

/** A healthy job. It moves 7 MB of garbage a second to the old heap, and drops as many bytes of buffers as of objects. */
const CHURN = `${SETUP} const recent = [];
  (async () => { for (let i = 0; i < 500; i++) {
    recent[i % 50] = new Array(9000).fill(0.5);
    for (let j = 0; j < 20; j++) globalThis.sink = [new Array(9000).fill(0.5), new Uint8Array(72000)];
    await sleep(10);
  } })();`;

const IN_WORKER = `new (require("node:worker_threads").Worker)("./churn.cjs");`;

async function collectionsOf(job, ...flags) {
  const args = ["--trace-gc", "--max-old-space-size=4096", ...flags, "job.cjs"];
  const { stdout, kinds } = await runIn(projectOf({ "job.cjs": job, "churn.cjs": CHURN }), args);
  const full = stdout.split("\n").filter((line) => line.includes("Mark-Compact"));
  const forced = full.filter((line) => line.includes("sampling profiler")).length;
  return { forced, own: full.length - forced, kinds };
}

test.each([
  ["job", CHURN],
  ["worker", IN_WORKER],
])("a healthy %s that drops many buffers is not driven into one full collection after another", async (_, job) => {
  const { forced, own, kinds } = await collectionsOf(job);
  expect(forced).toBeGreaterThan(0);
  expect(own).toBeLessThan(10);
  expect(kinds).toEqual([]);
});

test("where V8's flags are frozen, that does happen, and the job goes on", async () => {
  const { forced, own, kinds } = await collectionsOf(CHURN, "--freeze-flags-after-init");
  expect(forced).toBeGreaterThan(0);
  expect(own).toBeGreaterThan(10);
  expect(kinds).toEqual([]);
});

test.each([
  ["a worker with flags of its own", `new (require("node:worker_threads").Worker)("./churn.cjs", { execArgv: [] });`],
  ["a job that clears its flags", `process.execArgv = []; require("./churn.cjs");`],
])("frozen flags do not end %s", async (_, job) => {
  const args = ["--trace-gc", "--max-old-space-size=4096", "--freeze-flags-after-init", "job.cjs"];
  const { code, stdout } = await runIn(projectOf({ "job.cjs": job, "churn.cjs": CHURN }), args);
  expect(stdout).toContain("sampling profiler");
  expect(code).toBe(0);
});

const SMALL = { fullCollections: 1, usedBytes: 2 ** 25, limitBytes: 2 ** 32 };
test.each([
  ["has had one collection", SMALL, 0, true],
  ["has had others that were forced", { ...SMALL, fullCollections: 4 }, 3, true],
  ["has had two of its own", { ...SMALL, fullCollections: 4 }, 2, false],
  ["is large", { ...SMALL, usedBytes: 2 ** 30 }, 0, false],
  ["has a low limit", { ...SMALL, limitBytes: 2 ** 28 }, 0, false],
])("whether a heap that %s gets the first room", (_, levels, forcedCount, expected) => {
  expect(hasFirstRoom(levels, forcedCount)).toBe(expected);
});
