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
  /** Going in: which repeat of its path a section is, or whether the reading of one that ends is wanted. */
  argument: 5,
  /** Of the edge, on the sampler's clock. Going in, the start of a call. */
  time: 6,
  stateVersion: 7,
  /** A value of `UNWAITED`. */
  unwaited: 8,
  /** How long the GPU kept the edge waiting. Going in, the length of a call or of a backdating. */
  seconds: 9,
  readingCount: 10,
  /** From here on, one reading after another. */
  readings: 11,
} as const;

/** The cells of a reading. A value and a grade for each figure follow, and then what is uncounted. */
export const READING_CELL = { seconds: 0, unwaited: 1, figureCount: 2, uncountedCount: 3, figures: 4 } as const;

/** Which GPUs an edge waits for. One that is `skipped` would wait, but is not among the sample that does. */
export const WAIT = { none: 0, skipped: 1, watched: 2, watchedAndFirst: 3 } as const;

/** A span that belongs to no section path. */
export const NO_PATH = -1;

/** Room for a reading of the most GPUs, and so for some forty of one. */
export const EXCHANGE_LENGTH = SLOT.readings + READING_CELL.figures + 2 * firstFigureOf(MAX_GPUS) + 2 + MAX_GPUS;
