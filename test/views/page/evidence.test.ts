import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeReport } from "tensorglass";
import { afterAll, beforeAll, expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { describeInBrowser } from "../../support/browser.js";
import { reportOf } from "../../support/cli.js";
import { kinds } from "../../support/finding-kinds.js";
import { isInView } from "../../support/page-layout.js";
import { scratchDir } from "../../support/process.js";
import { unpackRecordings } from "../../support/recordings.js";
import { anchorsIn } from "../../support/samples.js";
import { serverRun } from "../../support/server-run.js";

const GiB = 2 ** 30;

/** What may prove each kind: the title of a chart or a table, or a frame, which is "flame" where none is marked. */
const EVIDENCE = {
  failed: /^(Sections|Host CPU)$/,
  outOfMemory: /^(Host|GPU|Tensor) memory$/,
  failedRequests: /^Requests a second$/,
  failedRuns: /^Models$/,
  failedWorkers: /^(Ranks|Host CPU)$/,
  nonFinite: /^(loss|Sections)$/,
  diverging: /^loss$/,
  explodingGradients: /^l2_norm_grad$/,
  cpuBackend: /^(GPU utilization|Ranks)$/,
  cpuFallback: /^Ops$/,
  leak: /^(Host|GPU|Tensor) memory$/,
  hostLeak: /^Host memory$/,
  memoryJump: /^Host memory$/,
  oversizedContext: /^Context use$/,
  nearOutOfMemory: /^GPU memory$/,
  dataWait: /^(marked .*|flame|GPU utilization|Time of data)$/,
  reloadedModel: /^Time of load/,
  repeatedPrompt: /^Language models$/,
  slowCode: /^marked /,
  slowOp: /^marked /,
  tinyOps: /^flame$/,
  tooManyThreads: /^Host CPU$/,
  blockedLoop: /^Requests$/,
  readback: /^Transfers$/,
  launchBound: /^GPU time$/,
  idleGpu: /^GPU utilization$/,
  slowRank: /^Time of train$/,
  slowingDown: /^Time of /,
  slowerRequests: /^Latency$/,
  throttled: /^GPU clock$/,
  sharedCard: /^GPU memory$/,
};

function generated(...ranks) {
  const folder = scratchDir();
  for (const [rank, options] of ranks.entries()) generateRun(folder, { rank, ...options });
  return folder;
}

const logging = (metricsAt) => generated({ step: (index) => ({ metrics: metricsAt(index) }) });
const KILLED = { type: "exit", code: null, signal: "SIGKILL" };
const runs = { count: 50, failed: 25, seconds: 1, perSecond: 1, minSeconds: 0.02, maxSeconds: 0.02 };
const model = {
  ...{ name: "resnet", framework: "onnxruntime", providers: ["cuda"], loads: null, waits: null },
  ...{ longestBlockSeconds: 0.02, inputs: [], runs: { ...runs, p50Seconds: 0.02, p95Seconds: 0.02, p99Seconds: 0.02 } },
};
const fallback = {
  ...{ model: "resnet", provider: "cuda", runs: 10, wallSeconds: 30, nodeCount: 1, nodeSeconds: 20 },
  ...{ nodes: [{ name: "top", kernel: "TopK", seconds: 20 }], copySeconds: 0, copyBytes: 0, copyReason: null },
};
const op = { kernel: "TopK", layer: null, phase: "forward", calls: 10, seconds: 20, flops: null, outputBytes: 8 };
const sums = { busySeconds: 10, idleSeconds: 50, shortGapSeconds: 45, launches: 1e6, kernelLaunches: 1e6, untimed: 0 };
const kernels = {
  ...{ type: "kernels", error: null, sections: [], kernels: [0, 1e6, 10] },
  counts: { dropped: 0, lostBuffers: 0, unattributed: 0, misordered: 0, late: 0 },
  total: { ...sums, byKind: [1e6, 10, ...Array(19).fill(0)] },
};

/** For what no recording of a real job has. */
const GENERATED = {
  failed: () => [generated({ extra: [KILLED] }), generated({ step: null, extra: [KILLED] })],
  failedRequests: () => [serverRun({ hasFailed: (t) => t > 60 })],
  failedRuns: () => [
    generated({ extra: [{ type: "serving", models: [model], requests: null, leaks: [], gap: null }] }),
  ],
  failedWorkers: () => [generated({ extra: [{ type: "workerErrors", count: 1, message: "Error: no", site: null }] })],
  nonFinite: () => [logging((index) => (index > 20 ? { loss: "NaN" } : {}))],
  diverging: () => [logging((index) => ({ loss: 2 ** index }))],
  explodingGradients: () => [logging((index) => ({ l2_norm_grad: 2 ** Math.max(0, index - 40) }))],
  cpuFallback: () => [
    generated({ extra: [{ type: "ops", path: "step", timing: "host", rows: [op], wallSeconds: 30, fallback }] }),
  ],
  nearOutOfMemory: () => [generated({ sensors: (t) => ({ allocated: (t === 30 ? 23 : 8) * GiB }) })],
  dataWait: () => [generated({ step: () => ({ data: 0.4, train: 0.6 }), sensors: () => ({ utilization: 58 }) })],
  launchBound: () => [generated({ extra: [kernels] })],
  idleGpu: () => [generated({ sensors: () => ({ utilization: 5 }) })],
  slowRank: () => [generated(...[0.5, 0.5, 0.6, 0.5].map((train) => ({ step: () => ({ train }) })))],
  throttled: () => [generated({ sensors: () => ({ throttle: 4 }) })],
  sharedCard: () => [generated({ sensors: () => ({ otherMemory: 6 * GiB }) })],
};

test("every kind of finding is tried", () => {
  expect(Object.keys(EVIDENCE).sort()).toEqual(kinds.toSorted());
});

describeInBrowser("Show reaches the evidence, by mouse and by keyboard,", (open) => {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  /** One recording for each kind, place and thread, with a frame or without. */
  const recorded = new Map();
  beforeAll(async () => {
    for (const run of unpackRecordings(folder))
      for (const { kind, where } of (await reportOf(run)).findings)
        recorded.set(
          [kind, where.shownIn.split(" ")[0], where.thread > 0, where.frame?.file === "", where.frame === null].join(),
          { kind, run },
        );
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  test.each(Object.entries(EVIDENCE))("of %s", async (kind, expected) => {
    const all = [
      ...[...recorded.values()].flatMap((each) => (each.kind === kind ? each.run : [])),
      ...(GENERATED[kind]?.() ?? []),
    ];
    expect(all).not.toEqual([]);
    for (const run of all) {
      const page = await open(writeReport(run));
      const finding = page
        .locator(".finding", { has: page.getByText(new RegExp(`findings.md#${kind.toLowerCase()}$`)) })
        .first();
      expect(anchorsIn("docs/findings.md")).toContain((await finding.locator("code").textContent()).split("#")[1]);
      const link = finding.getByRole("link", { name: "Show" });
      for (const follow of [() => link.click(), () => link.press("Enter")]) {
        await follow();
        const focused = page.locator(":focus");
        const name = await focused.evaluate(({ ariaLabel, classList, textContent }) =>
          classList.contains("marked") ? `marked ${textContent}` : classList.contains("frame") ? "flame" : ariaLabel,
        );
        expect(name).toMatch(expected);
        expect(await isInView(focused), name).toBe(true);
        const site = /\S+:\d+$/.exec(name)?.[0];
        if (site && kind !== "slowOp" && !site.endsWith(":1")) expect(await finding.textContent()).toContain(site);
      }
    }
  });
});
