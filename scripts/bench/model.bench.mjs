import { countFlops, profileOps } from "tensorglass";
import { report, spread } from "./harness.mjs";
import { compareSteps, createJob } from "./training.mjs";

async function counting() {
  const job = await createJob();
  const under = (watch) => async () => {
    let ms;
    await watch(async () => {
      ms = await job.steps(20);
    });
    return ms;
  };
  const cases = {
    countFlops: under(countFlops),
    profileOps: under((body) => profileOps(body, { sync: false })),
    "tf.profile": under(job.tf.profile),
  };
  const slowdowns = await compareSteps(150, () => job.steps(20), cases, { countFlops: { atMost: 3 } });
  const share = spread(slowdowns.profileOps).median / spread(slowdowns["tf.profile"]).median;
  report("profileOps' slowdown beside tf.profile's", share, "×", { atMost: 0.5 });
}

export const benchmarks = { "FLOP counting and the op table": { run: counting } };
