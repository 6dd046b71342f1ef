// `run --ops`: the op table of a few training steps, and of a few predictions, once each has warmed up.
import type { Core } from "../core/core.js";
import { threadEdges } from "../core/thread-edges.js";
import { recordOps } from "../model/op-records.js";
import { OpRecorder } from "../model/ops.js";

const WARM_UP = 3;
const PREDICT = /^predict( \(|$)/;

/** Returns the function that records what is still being profiled, for when the job ends. */
export function profileOpsOf(core: Core, count: number): () => void {
  let [steps, predictions] = [0, 0];
  let ofSteps: OpRecorder | null = null;
  let ofPrediction: OpRecorder | null = null;
  const start = () => new OpRecorder(() => core.waitForDevice(), undefined);
  const finishSteps = () => {
    ofSteps?.stop();
    if (ofSteps && steps > WARM_UP) recordOps(`steps ${WARM_UP + 1} to ${steps}`, ofSteps);
    ofSteps = null;
  };

  threadEdges.add(({ name }, isBegin, owner) => {
    if (owner !== core.sections.owner) return;
    // From the end of one pass to the end of another, so that all that a loop does between them is in it.
    if (name === "forward and backward" && !isBegin) {
      if (++steps === WARM_UP) ofSteps = start();
      if (steps === WARM_UP + count) finishSteps();
    } else if (PREDICT.test(name) && isBegin) {
      if (++predictions > WARM_UP && predictions <= WARM_UP + count) ofPrediction = start();
    } else if (PREDICT.test(name) && ofPrediction) {
      ofPrediction.stop();
      recordOps("predictions", ofPrediction);
      ofPrediction = null;
    }
  });
  return () => {
    finishSteps();
    const message = `--ops leaves out ${WARM_UP} steps or predictions as warm-up, and the job had no more.`;
    if (Math.max(steps, predictions) <= WARM_UP) core.record("note", { message });
  };
}
