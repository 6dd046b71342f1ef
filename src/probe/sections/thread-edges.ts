// The section edges of all profilers of this thread, for what belongs to the thread and to no one profiler.

import { Listeners } from "../../base/listeners.js";
import { sharedByCopies } from "../../base/shared-by-copies.js";
import type { OpenSections } from "./open-sections.js";
import type { Span } from "./span.js";

const shared = sharedByCopies("edges.2", () => ({
  edges: new Listeners<[span: Span, isBegin: boolean, owner: OpenSections]>(),
  turns: new Listeners(),
  latestSerial: 0,
}));

/** `owner` tells one profiler's sections from another's. */
export const threadEdges = shared.edges;

/** Timers starve in a loop that never yields, so now and then the end of a section gives a turn in their place. */
export const threadTurns = shared.turns;

export const nextSerial = () => ++shared.latestSerial;
