// Child processes are sampled only five times a second, and the kernel knows the peak of the largest that has ended.
import { estimated, type Figure } from "./figure.js";
import { PEAK_TOLERANCE } from "./grades.js";

export const BETWEEN_SAMPLES =
  "One process reached this between two samples, so all of them together may have held more.";

export const withEndedChildren = (sampled: Figure, childPeakBytes: number): Figure =>
  childPeakBytes > PEAK_TOLERANCE * (sampled.value ?? 0)
    ? estimated(childPeakBytes, (sampled.quality === "estimated" && sampled.reason) || BETWEEN_SAMPLES)
    : sampled;
