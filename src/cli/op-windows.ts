// `run --ops`: the op table of a few training steps, and of a few predictions, once each has warmed up.
import type { Core } from "../core/core.js";
import { threadEdges } from "../core/thread-edges.js";
import { recordOps } from "../model/op-records.js";
import { OpRecorder } from "../model/ops.js";

const WARM_UP = 3;
const KINDS = [
  [/^forward and backward$/, "steps"],
  [/^predict( \(|$)/, "predictions"],
] as const;

/** Returns the function that records what is still being profiled, for when the job ends. */
export function profileOpsOf(core: Core, count: number): () => void {
  const windows = KINDS.map(([pattern, label]) => ({ pattern, label, ended: 0, recorder: null as OpRecorder | null }));
  const finish = (window: (typeof windows)[number], last: number) => {
    const { recorder, label } = window;
    window.recorder = null;
    recorder?.stop();
    if (recorder && last > WARM_UP) recordOps(`${label} ${WARM_UP + 1} to ${last}`, recorder);
  };
  threadEdges.add((span, isBegin, owner) => {
    // From end to end, since a pass that has begun can no longer be told from its backward half.
    const window = !isBegin && owner === core.sections && windows.find(({ pattern }) => pattern.test(span.name));
    if (!window) return;
    if (++window.ended === WARM_UP) window.recorder = new OpRecorder(() => core.waitForDevice(), undefined);
    if (window.ended === WARM_UP + count) finish(window, window.ended);
  });
  return () => {
    for (const window of windows) finish(window, window.ended);
    if (windows.every(({ ended }) => ended <= WARM_UP))
      core.record("note", {
        message: `--ops leaves out ${WARM_UP} steps or predictions as warm-up, and the job had no more.`,
      });
  };
}
