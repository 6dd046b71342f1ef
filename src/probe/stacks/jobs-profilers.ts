// A thread has one sampling heap profiler, and a process one SIGPROF. The addon borrows each now and then, and must have
// let go before the job starts a profiler of its own. V8 tells nobody of that, so the ways to start one are wrapped.

import { intercept } from "../../base/intercept.js";
import { native } from "../addon/load.js";

type Methods = Record<string, (...args: unknown[]) => unknown>;

let isWatching = false;

function callFirst(target: object, name: string, first: (argument: unknown) => void): void {
  if (!(name in target)) return;
  intercept(
    target as Methods,
    name,
    (next) =>
      function (this: unknown, ...args) {
        first(args[0]);
        return next.apply(this, args);
      },
  );
}

/** Call it before the addon may borrow either, and now and then: a debugger may attach at any time. */
export function yieldToJobsProfilers(): void {
  const { addon } = native();
  if (!addon) return;
  const { yieldCpuProfiler, yieldHeapProfiler } = addon;
  const inspector = process.features.inspector ? process.getBuiltinModule("node:inspector") : null;
  if (inspector?.url()) for (const letGo of [yieldCpuProfiler, yieldHeapProfiler]) letGo();
  if (isWatching) return;
  isWatching = true;
  const v8 = process.getBuiltinModule("node:v8");
  callFirst(v8, "startCpuProfile", yieldCpuProfiler);
  callFirst(v8, "startHeapProfile", yieldHeapProfiler);
  for (const { Session } of inspector ? [inspector, process.getBuiltinModule("node:inspector/promises")] : []) {
    callFirst(Session.prototype, "post", (method) => {
      if (method === "Profiler.enable" || method === "Profiler.start") yieldCpuProfiler();
      if (method === "HeapProfiler.startSampling") yieldHeapProfiler();
    });
  }
}
