// The section edges of all profilers of this thread, for what belongs to the thread and to no one profiler.
import { Listeners } from "../../base/listeners.js";
import { sharedByCopies } from "../../base/shared-by-copies.js";
import type { Span } from "./span.js";

const shared = sharedByCopies("edges.1", () => ({
  edges: new Listeners<[span: Span, isBegin: boolean, owner: object]>(),
  latestSerial: 0,
}));

/** `owner` tells one profiler's sections from another's. */
export const threadEdges = shared.edges;

export const nextSerial = () => ++shared.latestSerial;
