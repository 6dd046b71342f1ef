import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { generateRun } from "../../scripts/generate-run.mjs";
import { findProgram } from "../../scripts/steps.mjs";
import { cli, cliFile } from "../support/cli.js";
import { projectOf } from "../support/job.js";
import { obedientJob, PATIENCE, pidIn, startAndKill, startCli } from "../support/obedient-job.js";
import { scratchDir } from "../support/process.js";
import { describeWith } from "../support/tools.js";

test("watch in a pipe waits for a run, prints its steps and findings as plain lines, and ends with its report", async () => {
  const { run, order, begin } = obedientJob();
  const watch = startCli(["watch", run]);
  await vi.waitFor(() => expect(watch.output.stderr).toContain("Waiting"), PATIENCE);
  const job = begin();
  order("0.25");
  await vi.waitFor(
    () => expect(watch.output.stdout).toMatch(/rank 0: step 1 \| loss 0\.25 .* host \d.* in <\/script>.*\\x1b\[2J/),
    PATIENCE,
  );
  order("NaN");
  await vi.waitFor(() => expect(watch.output.stdout).toMatch(/finding: Training produced NaN.*step 2\.\n/), PATIENCE);
  order("end");
  const [{ code, stdout }] = await Promise.all([watch.done, job.done]);
  expect(code).toBe(0);
  expect(stdout.match(/finding:/g)).toHaveLength(1);
  expect(stdout).toContain(": finished\n");
  expect(stdout).not.toMatch(/(?!\n)\p{Cc}/u);
});

test("watch follows the latest attempt, and calls a job that is stopped silent until it goes on", async () => {
  const { run, order, begin } = obedientJob();
  generateRun(run, { seconds: 1 });
  const job = begin();
  order("0.25");
  const pid = await pidIn(join(run, "attempt-2"));
  const watch = startCli(["watch", run]);
  const lastLine = () => watch.output.stdout.trim().split("\n").at(-1);
  await vi.waitFor(() => expect(lastLine()).toMatch(/step 1 \| loss 0\.25 \| CPU/), PATIENCE);
  process.kill(pid, "SIGSTOP");
  try {
    await vi.waitFor(() => expect(lastLine()).toMatch(/loss 0\.25 \| host .* silent for [67] s/), PATIENCE);
  } finally {
    process.kill(pid, "SIGCONT");
  }
  order("0.125");
  await vi.waitFor(() => expect(lastLine()).toMatch(/step 2 \| loss 0\.125 \| steps/), PATIENCE);
  order("end");
  await Promise.all([job.done, watch.done]);
});

test("watch shows a worker's open section until the worker is terminated", async () => {
  const cwd = projectOf({
    "job.cjs": `const worker = new (require("node:worker_threads").Worker)("./worker.cjs");
      new (require(${JSON.stringify(join(cliFile, "../index.cjs"))}).GpuProfiler)().section("waiting");
      const timer = setInterval(() => {
        if (require("node:fs").existsSync("terminate")) worker.terminate();
        if (require("node:fs").existsSync("end")) clearInterval(timer);
      }, 20);`,
    "worker.cjs": `new (require(${JSON.stringify(join(cliFile, "../index.cjs"))}).GpuProfiler)().section("stuck");
      setInterval(() => {}, 1000);`,
  });
  const job = startCli(["run", "--out", "run", "--no-stacks", "--", process.execPath, "job.cjs"], { cwd });
  const watch = startCli(["watch", join(cwd, "run")]);
  const lastLine = () => watch.output.stdout.trim().split("\n").at(-1);
  await vi.waitFor(() => expect(lastLine()).toMatch(/stuck for \d/), PATIENCE);
  writeFileSync(join(cwd, "terminate"), "");
  await vi.waitFor(() => expect(lastLine()).toMatch(/in waiting for [\d.]+ s$/), PATIENCE);
  writeFileSync(join(cwd, "end"), "");
  await Promise.all([job.done, watch.done]);
});

test("watch of a run that is over prints its report at once", async () => {
  const { code, stdout } = await cli(["watch", generateRun(scratchDir())]);
  expect([code, stdout.split("\n")[0]]).toEqual([0, "train: finished"]);
});

describeWith("script", findProgram("script"), "watch on a terminal", () => {
  const watchIn = (columns, rows, run) =>
    startAndKill(
      "script",
      [
        "-qec",
        `stty cols ${columns} rows ${rows}; echo $$; exec "${process.execPath}" "${cliFile}" watch "${run}"`,
        "/dev/null",
      ],
      {
        env: { TERM: "xterm", NO_COLOR: "1" },
      },
    );
  const screenOf = ({ output }) =>
    output.stdout.split("\x1b[J").at(-2)?.split("\x1b[H").at(-1).split("\x1b[K\r\n") ?? [];

  test("redraws a screen that fits, keeps names as text, and gives the terminal back when it is stopped", async () => {
    const { run, order, begin } = obedientJob();
    const job = begin();
    order("0.5");
    const watch = watchIn(60, 12, run);
    await vi.waitFor(
      () => expect(screenOf(watch).join("\n")).toMatch(/rank 0 +1 +0\.5 [\s\S]*\nIn <\/script>/),
      PATIENCE,
    );
    const screen = screenOf(watch);
    expect(screen.join("")).not.toMatch(/\p{Cc}/u);
    expect([screen.length <= 12, screen.filter(({ length }) => length >= 60)]).toEqual([true, []]);
    process.kill(Number.parseInt(watch.output.stdout, 10), "SIGINT");
    expect((await watch.done).stdout.endsWith("\x1b[?25h\x1b[?1049l")).toBe(true);
    order("end");
    await job.done;
  });

  test("shows each rank and each GPU, and the pace", async () => {
    const run = scratchDir();
    for (const rank of [0, 1]) {
      const header = { host: "another", startUnixSeconds: Date.now() / 1000 - 30 };
      generateRun(run, {
        rank,
        seconds: 30,
        header,
        step: () => ({ data: 0.1, train: 0.3999 }),
        sensors: () => ({ power: 200 + rank }),
      });
      const file = join(run, `rank-${rank}.jsonl`);
      writeFileSync(file, readFileSync(file, "utf8").replace(/.*"end".*\n/, ""));
    }
    const watch = watchIn(100, 30, run);
    const expected =
      /rank 0.* 60 +0\.2582 +2(\.00)? .*\nrank 1.*[\s\S]*GPU 0.* 11\.0 GB \/ 24\.0 GB +8\.00 GB +200 W +61 °C\nGPU 1.* 201 W/;
    await vi.waitFor(() => expect(screenOf(watch).join("\n")).toMatch(expected), PATIENCE);
    process.kill(Number.parseInt(watch.output.stdout, 10), "SIGTERM");
  });
});
