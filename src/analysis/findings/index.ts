import type { RunModel } from "../run-model.js";
import type { Detector, Finding } from "./finding.js";
import { nearOutOfMemory } from "./full-memory.js";
import { cpuBackend, sharedCard, throttled } from "./hardware.js";
import { leak } from "./memory.js";
import { explodingGradients, nonFinite } from "./numerics.js";
import { dataWait, slowingDown, slowRank } from "./time.js";

const DETECTORS: Detector[] = [
  nonFinite,
  explodingGradients,
  cpuBackend,
  leak,
  nearOutOfMemory,
  dataWait,
  slowRank,
  slowingDown,
  throttled,
  sharedCard,
];

/** Costliest first. */
export const findingsOf = (model: RunModel): Finding[] =>
  DETECTORS.flatMap((detect) => detect(model)).sort((a, b) => b.cost - a.cost);
