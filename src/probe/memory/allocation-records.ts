// Records what was alive when a framework could not allocate.

import { nowMs } from "../../base/clock.js";
import { frameworks } from "../adapters/frameworks.js";
import type { Core } from "../core.js";
import { storableMessage } from "../recording/failure-records.js";
import { captureSite } from "../stacks/call-site.js";
import { takeCensus } from "./census.js";

const RECORDED_GROUPS = 5;
// A job that probes for the largest batch fails on purpose, and often.
const FREE_FAILURES = 20;
const MIN_PERIOD_MS = 1000;

export function recordAllocationFailures(core: Core): void {
  let [count, dueMs] = [0, 0];
  const stop = frameworks.watchAllocationFailures(({ message, requestedBytes }) => {
    const live = ++count <= FREE_FAILURES || nowMs() >= dueMs ? core.tensors.list() : null;
    if (!live) return;
    dueMs = nowMs() + MIN_PERIOD_MS;
    core.record("allocationFailure", {
      message: storableMessage(message),
      requestedBytes,
      site: captureSite(),
      place: core.place,
      count: live.count,
      bytes: live.bytes,
      groups: takeCensus(null, live, null).groups.slice(0, RECORDED_GROUPS),
    });
  });
  core.on("closing", stop);
}
