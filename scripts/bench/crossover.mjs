// Compares two builds over long stretches, for work that comes only every few seconds and that a median of turns would miss.
// Two processes take short turns, one with each build, and then swap builds. That cancels what the processes differ by.
import { spawn } from "node:child_process";
import { once } from "node:events";

const STEPS_A_TURN = 3;
const WARM_UP_STEPS = 500;
const SETTLING_STEPS = 25;

function startJob(batchSize, builds) {
  const child = spawn(process.execPath, ["scripts/bench/crossover-process.mjs", batchSize, ...builds], {
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  child.on("exit", (code) => {
    if (code !== 0) throw new Error("scripts/bench/crossover-process.mjs failed");
  });
  const channel = child.stdio[3];
  return {
    ask: async (order) => channel.write(JSON.stringify(order)) && Number((await once(channel, "data"))[0]),
    stop: () => channel.end() && once(child, "exit"),
  };
}

/** All of the time that `on` takes with the second build, over that of `off` with the first. */
async function ratioOver(steps, off, on) {
  await off.ask({ build: 0, steps: SETTLING_STEPS });
  await on.ask({ build: 1, steps: SETTLING_STEPS });
  let [offMs, onMs] = [0, 0];
  for (let done = 0; done < steps; done += STEPS_A_TURN) {
    offMs += await off.ask({ steps: STEPS_A_TURN });
    onMs += await on.ask({ steps: STEPS_A_TURN });
  }
  return onMs / offMs;
}

/** The slowdown by the second of `builds` in each round, in percent. Each profiler lasts for `steps`. */
export async function slowdownsByCrossover({ rounds, steps, batchSize, builds }) {
  const [first, second] = [startJob(batchSize, builds), startJob(batchSize, builds)];
  const round = async (length) =>
    100 * (Math.sqrt((await ratioOver(length, first, second)) * (await ratioOver(length, second, first))) - 1);
  await round(WARM_UP_STEPS);
  const percents = [];
  while (percents.length < rounds) percents.push(await round(steps));
  await Promise.all([first.stop(), second.stop()]);
  return percents;
}
