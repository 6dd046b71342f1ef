import type { RunModel } from "../model/run-model.js";
import { cpuFallback } from "./cpu-fallback.js";
import { dataWait } from "./data-wait.js";
import { ending } from "./ending.js";
import { failedRequests, failedRuns } from "./failed-requests.js";
import { failedWorkers } from "./failed-workers.js";
import type { Detector } from "./finding.js";
import { nearOutOfMemory } from "./full-memory.js";
import { cpuBackend, sharedCard, throttled } from "./hardware.js";
import { hostLeak } from "./host-leak.js";
import { launchBound } from "./launch-bound.js";
import { type LocatedFinding, locate } from "./locate.js";
import { leak } from "./memory.js";
import { diverging, explodingGradients, nonFinite } from "./numerics.js";
import { reloadedModel } from "./reloaded-model.js";
import { readback, slowCode } from "./slow-code.js";
import { slowRank } from "./slow-rank.js";
import { slowingDown } from "./slowing-down.js";

const DETECTORS: Detector[] = [
  ending,
  failedRequests,
  failedRuns,
  failedWorkers,
  nonFinite,
  diverging,
  explodingGradients,
  cpuBackend,
  cpuFallback,
  leak,
  hostLeak,
  nearOutOfMemory,
  dataWait,
  reloadedModel,
  slowCode,
  readback,
  launchBound,
  slowRank,
  slowingDown,
  throttled,
  sharedCard,
];

/** Costliest first. Nothing costs more than a bad end. */
export const findingsOf = (model: RunModel): LocatedFinding[] =>
  DETECTORS.flatMap((detect) => detect(model))
    .sort((a, b) => b.cost - a.cost)
    .map((finding) => locate(finding, model));
