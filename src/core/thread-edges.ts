// The section edges of all profilers of this thread, for what belongs to the thread and to no one profiler.
import { Listeners } from "../base/listeners.js";
import type { Span } from "./span.js";

/** `owner` tells one profiler's sections from another's. */
export const threadEdges = new Listeners<[span: Span, isBegin: boolean, owner: object]>();
