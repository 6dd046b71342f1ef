// Section edges pass everything through one Float64Array, which costs a fraction of N-API's arguments and objects.
// The addon's side of this layout is generated from it.
import { firstFigureOf, MAX_GPUS } from "../../figures/reading.js";

export const SLOT = {
  /** Kept up to date by the adapters, as the first two cells of a `TensorWatch`. */
  tensorBytes: 0,
  tensorPeak: 1,
  span: 2,
  path: 3,
  /** A value of `WAIT`. */
  wait: 4,
  stateVersion: 5,
  seconds: 6,
  unsynchronized: 7,
  figureCount: 8,
  /** NaN unless the section overlaps an earlier repeat. Then the figures are followed by each GPU's uncounted joules. */
  uncountedSeconds: 9,
  uncountedCpu: 10,
  /** From here on, a value and a grade for each figure. */
  figures: 11,
} as const;

/** Which GPUs an edge waits for. */
export const WAIT = { none: 0, watched: 1, watchedAndFirst: 2 } as const;

/** A span that belongs to no section path. */
export const NO_PATH = -1;

export const EXCHANGE_LENGTH = SLOT.figures + 2 * firstFigureOf(MAX_GPUS) + MAX_GPUS;
