// A section for each load and each run of a model, inside the section of the code that asked for it.

import { modelLoadName, modelRunName } from "../../format/format.js";
import type { ModelSession, SessionListener } from "../adapters/inference-types.js";
import { inferenceGap } from "../adapters/sessions.js";
import type { Core } from "../core.js";
import { hasAutomaticRecorder, jobsRecorders } from "../recording/recorders.js";
import type { Span } from "../sections/span.js";

const optionsOf = (holdsThread: boolean) => ({
  all: { holdsTensors: true, holdsThread, isUnwritten: false },
  totals: { holdsTensors: true, holdsThread, isUnwritten: true },
});
// Newer runtimes load in the background.
const [OF_LOAD, OF_RUN] = [optionsOf(false), optionsOf(true)];

/** Of a thread's profilers, one writes a model's sections to the launcher's run: the automatic one, which knows the requests. */
function whatToKeep({ role, hasOwnFolder }: Core): "nothing" | "totals" | "all" {
  if (role === "automatic") return jobsRecorders().some((each) => each.hasOwnFolder) ? "nothing" : "all";
  return hasAutomaticRecorder() && !hasOwnFolder ? "totals" : "all";
}

/** For a call of a model that goes on in the background. Null where another profiler has the section. */
export function beginModelSection(core: Core, name: string, parent: Span | null = null): Span | null {
  const kept = whatToKeep(core);
  return kept === "nothing" ? null : core.sections.begin(name, "body", { ...OF_LOAD[kept], parent });
}

/** `held` is weak, since a session may outlive a profiler that was dropped without being stopped. */
export function sectionsOf(held: WeakRef<Core>, { model, isLoading }: ModelSession): SessionListener {
  const runName = modelRunName(model);
  let span: Span | null = null;
  let openIn: Core | undefined;
  const begin = (name: string, options: typeof OF_RUN) => {
    const core = held.deref();
    const kept = core ? whatToKeep(core) : "nothing";
    if (!core || kept === "nothing") return;
    // The call holds up the thread, so no async context has to carry the section.
    span = core.sections.begin(name, "process", options[kept]);
    openIn = core;
  };
  const end = (isKept: boolean) => {
    if (span && isKept) openIn?.sections.end(span);
    else if (span) openIn?.sections.discard(span);
    span = null;
    openIn = undefined;
  };
  if (isLoading) begin(modelLoadName(model), OF_LOAD);
  return {
    afterLoad: () => end(true),
    beforeRun: () => begin(runName, OF_RUN),
    // A runtime may show only in a call that it returns before its work is done.
    afterRun: ({ outputs }) => end(outputs !== null || !inferenceGap()),
  };
}
