// The option `nvtx`: a profiler's sections as ranges for Nsight.

import type { Undo } from "../../base/listeners.js";
import { native } from "../addon/load.js";
import type { OpenSections } from "../sections/open-sections.js";
import type { Span } from "../sections/span.js";
import { threadEdges } from "../sections/thread-edges.js";

/** Does nothing where no tool is listening. */
export function sendRanges(owner: OpenSections): Undo {
  const { addon } = native();
  if (!addon?.hasNvtxTool()) return () => {};
  const ranges = new WeakMap<Span, bigint>();
  return threadEdges.add((span, isBegin, edgeOwner) => {
    if (edgeOwner !== owner) return;
    if (isBegin) ranges.set(span, addon.startNvtxRange(span.name));
    else if (ranges.has(span)) addon.endNvtxRange(ranges.get(span) as bigint);
  });
}
