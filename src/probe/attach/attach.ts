// Runs in each Node thread under `tensorglass run`. It measures nothing until the process loads a framework or takes a request.

import { nowMs } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { intercept } from "../../base/intercept.js";
import { silentLogger } from "../../base/logger.js";
import { threads } from "../../base/package-files.js";
import { INTERVAL_VARIABLE } from "../../format/format.js";
import { hasSessions } from "../../format/framework-info.js";
import { DEFAULT_INTERVAL_MS, runSettings } from "../../format/run-settings.js";
import { frameworks } from "../adapters/frameworks.js";
import { watchLanguageModels } from "../adapters/language-events.js";
import { watchSessions } from "../adapters/sessions.js";
import { Core } from "../core.js";
import { recordHostGrowth } from "../memory/host-growth.js";
import { guardModels } from "../numerics/model-guard.js";
import { nanGuard } from "../numerics/nan-guard.js";
import { describeError, isFatal, observeUncaught } from "../recording/failure-records.js";
import { isRecording, jobsRecorders } from "../recording/recorders.js";
import { beforeFirstRequest, watchRequests } from "../serving/http-requests.js";
import { addRequestSections } from "../serving/request-sections.js";
import { startWatches } from "../watches.js";
import { AutomaticRows } from "./automatic-rows.js";
import { profileOpsOf } from "./op-windows.js";
import {
  announceProfiled,
  recordWorkerErrors,
  whenClusterStarts,
  whenThreadStarts,
  whenWorkerIsProfiled,
} from "./worker-watch.js";

/** Workers inherit it from a thread that is profiled. */
const PROFILED = "tensorglass.profiled";
// A worker that has no tensors needs only its stacks sampled.
const WORKER_INTERVAL_MS = 5000;

const isWorker = () => !threads().isMainThread;

function startCore(intervalMs: number, kernels?: false): Core {
  return new Core({ intervalMs, kernels, logger: silentLogger }, { kind: "automatic" });
}

function orUnprofiled<T>(start: () => T): T | undefined {
  try {
    return start();
  } catch (error) {
    console.error(`tensorglass: this process is not profiled: ${messageOf(error)}`);
    return undefined;
  }
}

/** A process that is not profiled gets a file only to say what it died of. */
function recordUnprofiledFailure(error: unknown): void {
  if (isRecording() || !isFatal()) return;
  try {
    const core = startCore(WORKER_INTERVAL_MS, false);
    core.record("failure", { code: 1, ...describeError(error), place: core.place });
    core.stop(() => {});
  } catch {
    // Standard error must be the job's alone.
  }
}

let ofWorker: Core | undefined;
let started: Core | undefined;
let endStartUp = () => {};
let hasServed = false;

function start(): Core {
  if (started) return started;
  const core = startCore(Number(process.env[INTERVAL_VARIABLE]) || DEFAULT_INTERVAL_MS);
  // Said at once, so that a long job is not run in vain.
  if (core.kernels?.startError) console.error(`tensorglass: kernels are not traced. ${core.kernels.startError}`);
  ofWorker?.stop(() => {});
  if (isWorker() && !threads().getEnvironmentData(PROFILED)) announceProfiled();
  threads().setEnvironmentData(PROFILED, true);
  // Before the profiler's own watches, so that their sections do not begin inside the start-up.
  watchSessions(() => void endStartUp());
  watchLanguageModels({ making: () => void endStartUp() });
  watchRequests(() => endStartUp());
  started = core;
  startWatches(core, runSettings().leakSites ?? true);
  addRequestSections(core);
  return started;
}

/** Whichever library launches work on a GPU is an addon. A process that loads none, such as npm, is left alone. */
function startWithFirstAddon(): void {
  const stopWaiting = intercept(process, "dlopen", (next) => (module, file, ...rest) => {
    if (!String(file).endsWith("tensorglass.node")) stopWaiting();
    next.call(process, module, file, ...rest);
    if (!String(file).endsWith("tensorglass.node")) orUnprofiled(start);
  });
}

function followFramework({ ops, nan }: ReturnType<typeof runSettings>): void {
  const core = start();
  const hasStartUp = !isWorker() && !hasServed && jobsRecorders().length === 0;
  const rows = new AutomaticRows(core, hasStartUp ? nowMs() / 1000 : null);
  endStartUp = () => rows.started();
  // A thread that leaves its models to workers loads none. A worker beside a training loop only feeds it.
  if (hasStartUp) whenClusterStarts(endStartUp);
  if (hasStartUp && hasSessions(frameworks.describe()?.name ?? "")) whenThreadStarts(endStartUp);
  core.on("closing", () => rows.leaveOpenRows());
  frameworks.watchTraining(rows);
  if (ops) core.on("closing", profileOpsOf(core, ops));
  if (!nan) return;
  nanGuard({ logger: silentLogger });
  guardModels();
}

export function attach(): void {
  if (frameworks.isHelperProcess()) return;
  const settings = runSettings();
  if (isWorker() && settings.stacks !== false && threads().getEnvironmentData(PROFILED))
    ofWorker = orUnprofiled(() => startCore(WORKER_INTERVAL_MS, false));
  if (ofWorker?.runFolder) recordHostGrowth(ofWorker, settings.leakSites === "full");
  observeUncaught(recordUnprofiledFailure);
  // The main thread feeds its workers, and only its file tells how the process ended.
  if (!isWorker()) whenWorkerIsProfiled(() => orUnprofiled(start));
  recordWorkerErrors();
  if (settings.kernels === true) startWithFirstAddon();
  beforeFirstRequest(() => {
    hasServed = true;
    orUnprofiled(start);
  });
  frameworks.prepareForLanguageModels();
  frameworks.whenLoaded(() => orUnprofiled(() => followFramework(settings)));
}
