// Host memory of a job that is several processes.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, reportOf } from "../../support/cli.js";
import { projectOf, runIn } from "../../support/job.js";
import { inProcess, scratchDir } from "../../support/process.js";
import { describeWith, python } from "../../support/tools.js";
import { SERVE } from "../serving/support.js";

const MiB = 2 ** 20;
const BRIEF_CHILD = ["dd", ["if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"]];

test("a child that lives between two samples is in the run's peak, under run and in code", async () => {
  const job = `require("node:child_process").spawnSync(...${JSON.stringify(BRIEF_CHILD)}); setTimeout(() => {}, 500);`;
  const { report } = await runIn(projectOf({ "job.cjs": job }), undefined, { flags: ["--interval", "60000"] });
  const inCode = await inProcess(
    ({ GpuProfiler, logger, require, input, until }) => {
      const profiler = new GpuProfiler({ logger, intervalMs: 60_000 });
      // On a busy machine the first sample comes late, and would see the child.
      until(() => profiler.summary().cpuMeanPercent.value !== null);
      require("node:child_process").spawnSync(...input);
      const { hostMemoryPeakBytes: whole } = profiler.summary();
      profiler.resetPeaks();
      return { whole, afterReset: profiler.stop().hostMemoryPeakBytes };
    },
    { input: BRIEF_CHILD },
  );
  for (const { value, quality } of [report.totals.hostMemoryPeakBytes, inCode.whole]) {
    expect(value / MiB).toSatisfy((size) => size > 200 && size < 300);
    expect(quality).toBe("estimated");
  }
  expect(inCode.afterReset.value).toBeLessThan(200 * MiB);
});

test("a brief child beside a larger parent makes the peak an estimate, and a lone process has a measured one", async () => {
  const peakOf = async (child) => {
    const job = `globalThis.held = Buffer.alloc(300 * 2 ** 20, 1); ${child}; setTimeout(() => {}, 1500);`;
    return (await runIn(projectOf({ "job.cjs": job }))).report.totals.hostMemoryPeakBytes;
  };
  const withChild = await peakOf(`require("node:child_process").spawnSync(...${JSON.stringify(BRIEF_CHILD)})`);
  expect([withChild.quality, (await peakOf("")).quality]).toEqual(["estimated", "measured"]);
});

test("a small job is not given the peak that it inherits from the launcher", async () => {
  const out = scratchDir();
  await cli(["run", "--out", out, "--", "sleep", "1"]);
  expect((await reportOf(out)).totals.hostMemoryPeakBytes.value).toBeLessThan(10 * MiB);
});

test("a section beside a child has no higher peak than its run, also where the file has the sum", async () => {
  const job = `${SERVE} const child = require("node:child_process").spawn(process.execPath, ["-e", "setTimeout(() => {}, 1e5)"]);
    (async () => { const server = await serve((_, response) => setTimeout(() => response.end(), 300));
      for (let i = 0; i < 5; i++) await server.ask("/"); server.close(); child.kill(); })();`;
  const { out, job: own, sections } = await runIn(projectOf({ "job.cjs": job }));
  const peak = own.hostMemoryPeakBytes.value;
  expect(sections["GET /"].hostMemoryPeakBytes.value).toBeLessThanOrEqual(peak);
  expect(own.hostMemoryByKind.nativeBytes).toBeGreaterThan(10 * MiB);
  const file = join(out, "rank-0.jsonl");
  writeFileSync(file, readFileSync(file, "utf8").replace(/("type":"section".*?"v":\[)\d+/g, `$1${2 * peak}`));
  expect((await reportOf(out)).processes[1].sections[0].hostMemoryPeakBytes.value).toBe(peak);
});

describeWith("Python", python, "workers that map one model", () => {
  const JOB = `import mmap, os, sys, time
for _ in range(4):
    if os.fork() == 0:
        time.sleep(0.7)
        with open(sys.argv[1], "rb") as file:
            model = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        for at in range(0, len(model), 4096):
            model[at]
            if at % (10 * 2**20) == 0:
                time.sleep(0.02)
        time.sleep(1.5)
        os._exit(0)
for _ in range(4):
    os.wait()
`;

  test("have it counted once, also while they map it", async () => {
    const [folder, out] = [projectOf({ "job.py": JOB }), scratchDir()];
    writeFileSync(join(folder, "model"), Buffer.alloc(300 * MiB, 1));
    await cli(["run", "--out", out, "--", python, "job.py", "model"], { cwd: folder });
    const { value } = (await reportOf(out)).totals.hostMemoryPeakBytes;
    expect(value / MiB).toSatisfy((size) => size > 300 && size < 345);
  });
});
