// A running job that a test steers, for the views that follow one.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { cliFile, HOSTILE_NAMES } from "./cli.js";
import { projectOf } from "./job.js";
import { start } from "./process.js";

export const PATIENCE = { timeout: 30_000 };

export function startAndKill(command, args, options) {
  const started = start(command, args, options);
  onTestFinished(() => started.child.kill("SIGKILL"));
  return started;
}

export const startCli = (args, options) => startAndKill(process.execPath, [cliFile, ...args], options);
export const addressOf = ({ output }) => vi.waitUntil(() => /http:\S+/.exec(output.stderr)?.[0], PATIENCE);

/** A job that takes one step for each line of its file `orders`, whose text is the loss, and that never yields. */
export function obedientJob(flags = [], out = "run") {
  const source = `
    const { GpuProfiler } = require(${JSON.stringify(join(cliFile, "../index.cjs"))});
    const names = ${JSON.stringify(HOSTILE_NAMES)};
    const profiler = new GpuProfiler({ config: { [names[0]]: names[2] } });
    for (let step = 0; ; ) {
      const order = profiler.measure(names.join(" "), () => {
        for (;;) {
          const order = require("node:fs").readFileSync("orders", "utf8").split("\\n").slice(0, -1)[step];
          if (order) return order;
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
        }
      });
      if (order === "end") break;
      profiler.logMetrics({ loss: Number(order), [names[2]]: 1 }, { step: ++step });
    }`;
  const cwd = projectOf({ "job.cjs": source, orders: "" });
  const order = (text) => appendFileSync(join(cwd, "orders"), `${text}\n`);
  const begin = () =>
    startCli(["run", "--out", out, ...flags, "--", process.execPath, "job.cjs", HOSTILE_NAMES[2]], { cwd });
  return { run: join(cwd, out), order, begin };
}

/** That of the job itself, or of its watcher, once it has begun to record into `run`. */
export const pidIn = (run, role = "rank") =>
  vi.waitFor(() => JSON.parse(readFileSync(join(run, `${role}-0.jsonl`), "utf8").split("\n")[0]).pid, PATIENCE);
