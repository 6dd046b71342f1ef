// `run --ops`: the op table of a few training steps, of a few predictions, and of a few runs of each ONNX model, once
// each has warmed up.

import { isPartOfStep, NO_OPS, OPS_WARM_UP as WARM_UP } from "../../format/format.js";
import { profileFirstRuns } from "../adapters/onnx-profiles.js";
import type { Core } from "../core.js";
import { startLaunchTrace } from "../kernels/launch-trace.js";
import { onnxProfileOf } from "../model/onnx-ops.js";
import { OpRecorder } from "../model/op-recorder.js";
import { recordOnnxOps, recordOps } from "../model/op-records.js";
import { threadEdges } from "../sections/thread-edges.js";

const PREDICT = /^predict( \(|$)/;
const NO_TRAINING = /^(predict|evaluate|test|callbacks)( \(|$)/;
const NONE_SEEN = "It had no optimizer's step and no model's prediction at all. Wrap other tensor ops in profileOps.";

/** Returns the function that ends the profiles, and says whether any model ran. */
function profileOnnxRunsOf(core: Core, count: number): () => boolean {
  let hasRun = false;
  const finish = profileFirstRuns(
    count,
    {
      begun(label) {
        hasRun = true;
        core.record("opsPending", { label, isPending: true });
      },
      profiled({ name, label }, profiled) {
        const { runs, isWarm } = profiled;
        const which = runs.length > 1 ? `runs 2 to ${runs.length + 1}` : `run ${isWarm ? 2 : 1}`;
        recordOnnxOps(`${label}, ${which}`, name, profiled, onnxProfileOf(profiled));
        core.record("opsPending", { label, isPending: false });
      },
      failed(label, reason) {
        hasRun = true;
        core.record("note", { message: `--ops has no table for ${label}: ${reason}` });
        core.record("opsPending", { label, isPending: false });
      },
    },
    startLaunchTrace,
  );
  return () => {
    finish();
    return hasRun;
  };
}

/** Returns the function that records what is still being profiled, for when the job ends. */
export function profileOpsOf(core: Core, count: number): () => void {
  let [steps, predictions] = [0, 0];
  const open = { noTraining: 0, partsOfSteps: 0 };
  let ofSteps: OpRecorder | null = null;
  let ofPrediction: OpRecorder | null = null;
  const start = () => new OpRecorder(() => core.waitForDevice(), undefined);
  const finishSteps = () => {
    ofSteps?.stop();
    if (ofSteps && steps > WARM_UP) recordOps(`steps ${WARM_UP + 1} to ${steps}`, ofSteps);
    ofSteps = null;
  };

  const finishOnnx = profileOnnxRunsOf(core, count);

  threadEdges.add(({ name }, isBegin, owner) => {
    if (owner !== core.sections.open) return;
    if (NO_TRAINING.test(name)) open.noTraining += isBegin ? 1 : -1;
    if (isPartOfStep(name)) open.partsOfSteps += isBegin ? 1 : -1;
    // From the end of one pass to the end of another, so that what a loop does for its steps between them is in it.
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
    // A callback may train a model of its own, and an evaluation that nobody awaits may overlap the steps.
    ofSteps?.setPaused(open.noTraining > 0 && open.partsOfSteps === 0);
  });
  return () => {
    finishSteps();
    if (finishOnnx() || Math.max(steps, predictions) > WARM_UP) return;
    core.record("note", { message: steps + predictions > 0 ? NO_OPS : `${NO_OPS} ${NONE_SEEN}` });
  };
}
