// The warning that watching has distorted a job's times, as `--leak-sites full` does with a stack for each tensor.

import { percent } from "../../base/units.js";
import type { ProcessModel } from "../model/process-model.js";
import { isOwnTime, secondsIn, timedIn } from "./blame.js";

const MIN_SHARE = 0.2;
const MIN_SECONDS = 1;

function ownShareOf({ stacks }: ProcessModel): number {
  const sampled = stacks.flatMap(({ times }) => timedIn(times.stretches, () => true));
  const seconds = secondsIn(sampled.filter(isOwnTime));
  return seconds >= MIN_SECONDS ? seconds / secondsIn(sampled) : 0;
}

export function ownWorkWarnings(ranks: ProcessModel[]): string[] {
  const share = ranks.reduce((most, rank) => Math.max(most, ownShareOf(rank)), 0);
  if (share < MIN_SHARE) return [];
  return [
    `tensorglass's own work took ${percent(share)} of the sampled time, so sections took longer than they otherwise do. Judge times by a run without --leak-sites full or --nan, or with fewer sections.`,
  ];
}
