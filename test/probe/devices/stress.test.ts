import { expect, test } from "vitest";
import { cuptiDouble, doubleEnv } from "../../doubles/build.mjs";
import { runNode, scratchDir } from "../../support/process.js";

const SEQUENCES = Number(process.env.STRESS_SEQUENCES ?? 300);
const PER_PROCESS = 100;
const firstSeeds = Array.from({ length: Math.ceil(SEQUENCES / PER_PROCESS) }, (_, index) => index * PER_PROCESS);

test.each(firstSeeds)("random faults from seed %i cause no crash, no hang and no wrong figure", async (seed) => {
  const args = ["--expose-gc", "test/probe/devices/stress.mjs", seed, PER_PROCESS, scratchDir()];
  const result = await runNode(args, { env: { ...doubleEnv(""), TENSORGLASS_CUPTI: cuptiDouble } });
  expect(result).toMatchObject({
    code: 0,
    stderr: "",
    stdout: expect.stringMatching(/^done: \d{3,} measured figures\n$/),
  });
});
