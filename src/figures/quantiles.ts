// Quantiles of durations in bounded memory, for where the addon's own totals are not at hand.
import type { DDSketch } from "@datadog/sketches-js";
import { load } from "../base/package-files.js";

export function newSketch(): DDSketch {
  const library = load<{ DDSketch: typeof DDSketch }>("@datadog/sketches-js");
  return new library.DDSketch({ relativeAccuracy: 0.005 });
}

/** By nearest rank, as native/sampler/totals.cc has them. */
export function quantilesOf(sketch: DDSketch) {
  const { count, min, max } = sketch;
  const at = (share: number) => {
    const rank = Math.ceil(share * count);
    if (rank <= 1 || rank >= count) return rank <= 1 ? min : max;
    return Math.min(Math.max(sketch.getValueAtQuantile((rank - 0.5) / (count - 1)), min), max);
  };
  return { minSeconds: min, p50Seconds: at(0.5), p95Seconds: at(0.95), p99Seconds: at(0.99), maxSeconds: max };
}
