// What Linux knows of this thread and of the machine, which tells a slower job from a busier machine.
import { readFileSync } from "node:fs";
import type { FieldsOf } from "../../format/records.js";

const rounded = (value: number) => Number(value.toFixed(4));

/** Null where /proc does not have it. */
export function readThreadLoad(): FieldsOf<"load"> | null {
  try {
    const [running = 0, waiting = 0] = readFileSync("/proc/thread-self/schedstat", "latin1").split(" ").map(Number);
    const ticks = (readFileSync("/proc/stat", "latin1").match(/\d+/g) ?? []).slice(0, 8).map(Number);
    const [, , , idle = 0, waitingForDisk = 0] = ticks;
    const machineTicks = ticks.reduce((sum, each) => sum + each, 0);
    const load = { cpuSeconds: rounded(running / 1e9), queuedSeconds: rounded(waiting / 1e9) };
    return running > 0 ? { ...load, machineTicks, machineIdleTicks: idle + waitingForDisk } : null;
  } catch {
    return null;
  }
}
