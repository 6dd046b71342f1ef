// The slowdown of a training job. Each way of watching it runs in processes of its own, which take turns, so that
// each is measured warm, and none leaves its mark on another's compiled code.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { hasTfjsNode } from "../load-tfjs.mjs";
import { interleave, report, slowdowns, spread } from "./harness.mjs";

// Two processes of the same code differ by a percent or two, so each case gets several.
const PROCESSES = Number(process.env.BENCH_PROCESSES ?? 21);
const TURNS = 15;
// Turns are added up in stretches of 100 steps, so that each has what happens only every 100.
const STRETCH = 5;

const stretches = (ms) =>
  Array.from({ length: TURNS / STRETCH }, (_, i) => ms.slice(i * STRETCH, (i + 1) * STRETCH).reduce((a, b) => a + b));

async function startJob(name, folder, batchSize) {
  const child = fork(new URL("training-job.mjs", import.meta.url), [name, folder, batchSize ?? ""], { execArgv: [] });
  const answer = async () => (await once(child, "message"))[0];
  return { child, batchSize: await answer(), turn: () => child.send("go") && answer() };
}

/** `cases` maps a name in training-job.mjs to its target; each is compared with `baseline`. */
export async function compareSteps(baseline, cases) {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const names = [baseline, ...Object.keys(cases)];
  const results = Object.fromEntries(names.map((name) => [name, []]));
  const calibration = await startJob(baseline, folder);
  calibration.child.disconnect();
  for (let round = 0; round < PROCESSES; round++) {
    const jobs = await Promise.all(
      names.map((name, index) => startJob(name, join(folder, `${round}-${index}`), calibration.batchSize)),
    );
    const ms = await interleave(TURNS, Object.fromEntries(names.map((name, index) => [name, jobs[index].turn])));
    for (const name of names)
      results[name].push(
        spread(name === baseline ? ms[name] : slowdowns(stretches(ms[name]), stretches(ms[baseline]))).median,
      );
    await Promise.all(jobs.map(({ child }) => child.disconnect() ?? once(child, "exit")));
  }
  rmSync(folder, { recursive: true });
  report(
    `${baseline}, on ${hasTfjsNode ? "tfjs-node" : "pure tfjs"}, batch of ${calibration.batchSize}`,
    results[baseline],
    "ms a step",
  );
  for (const [name, target] of Object.entries(cases)) report(`slowdown: ${name}`, results[name], "%", target);
  return results;
}
