import { report, spread } from "./harness.mjs";
import { compareSteps } from "./training.mjs";

async function counting() {
  const slowdowns = await compareSteps("a plain loop", { countFlops: { atMost: 3 }, profileOps: {}, "tf.profile": {} });
  const share = spread(slowdowns.profileOps).median / spread(slowdowns["tf.profile"]).median;
  report("profileOps' slowdown beside tf.profile's", share, "×", { atMost: 0.5 });
}

const comparing = (baseline, cases) => ({ run: () => compareSteps(baseline, cases) });

export const benchmarks = {
  "slowdown by the profiler": comparing("a plain loop", {
    "the same again (noise)": {},
    "profiler, 10 ms": { atMost: 1 },
    "profiler, 1 ms": {},
  }),
  "slowdown by recording": comparing("profiler, 10 ms", { "profiler, recording": { atMost: 1 } }),
  "slowdown by censuses": comparing("a plain loop", {
    "census every 100 steps": { atMost: 3 },
    "the same, tracing a leak": { atMost: 3 },
  }),
  "slowdown by hooks": comparing("a plain fit", {
    "default hooks and TensorBoard": { atMost: 2 },
    "the same, recording": { atMost: 3 },
  }),
  "slowdown by FLOP counting and the op table": { run: counting },
};
