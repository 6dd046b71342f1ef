// Under `tensorglass run`, which repeats of a section wait for the GPU. A wait that finds the GPU idle changes no
// duration, and still costs a hand-over between threads.

import type { Path } from "./paths.js";
import type { Span } from "./span.js";

const IDLE_WAITS_BEFORE_SAMPLING = 100;
// A prime, so that the sample keeps step with no period of the job's.
const SAMPLE_PERIOD = 17;
const [MIN_BUSY_SECONDS, MIN_BUSY_SHARE] = [100e-6, 0.01];

export const skipsWait = ({ idleWaits, begun }: Path) =>
  idleWaits >= IDLE_WAITS_BEFORE_SAMPLING && begun % SAMPLE_PERIOD !== 0;

/** For a section that has waited. One that found the GPU at work has all the next ones wait again. */
export function noteWaits({ path, waitSeconds, seconds }: Span): void {
  path.idleWaits = waitSeconds > Math.max(MIN_BUSY_SECONDS, MIN_BUSY_SHARE * seconds) ? 0 : path.idleWaits + 1;
}
