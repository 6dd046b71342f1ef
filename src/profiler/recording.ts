// What a profiler writes to its run file, beside the samples and sections that the addon writes.

import { dirname, resolve } from "node:path";
import { framework } from "../adapters/index.js";
import { native } from "../addon/addon.js";
import { messageOf } from "../base/errors.js";
import type { Warn } from "../base/logger.js";
import { RUN_DIR_VARIABLE } from "../run/format.js";
import type { GpuStatus, Status } from "../run/records.js";
import { type HeaderFields, RunFile, type RunTarget } from "../run/run-file.js";
import type { Internals } from "./internals.js";
import { findLeaks } from "./leaks.js";
import type { Meter } from "./meter.js";
import type { ProfilerOptions } from "./options.js";
import type { Paths } from "./paths.js";
import type { GpuSummary } from "./summary.js";

// The status is what a killed job leaves of its leaks and totals. It is written ever less often.
const MIN_STATUS_SECONDS = 0.5;
const MAX_STATUS_SECONDS = 60;
const STATUS_PERIOD_SHARE = 0.1;
const STATUS_PERIOD_PER_COST = 1000;

function gpuStatusOf(gpu: GpuSummary): GpuStatus[] {
  const figures = {
    utilization: gpu.utilizationMeanPercent,
    cardMemory: gpu.memoryUsedPeakBytes,
    processMemory: gpu.processMemoryPeakBytes,
    allocated: gpu.allocatedPeakBytes,
    power: gpu.powerPeakWatts,
    temperature: gpu.temperaturePeakCelsius,
  };
  const gaps = Object.entries(figures).flatMap(([name, { value, reason }]) => (value === null ? [[name, reason]] : []));
  return gpu.device ? [{ ...gpu.device, energyJoules: gpu.energyJoules, gaps: Object.fromEntries(gaps) }] : [];
}

export class Recording {
  readonly #timer: NodeJS.Timeout;
  #statusDueMs = 0;

  constructor(
    readonly file: RunFile,
    private readonly meter: Meter,
    private readonly paths: Paths,
  ) {
    file.appender.follow(meter.sampler.id, file.origin);
    file.appender.beforeClose = () => this.#finish();
    paths.listeners.add(({ id, parent, name }) =>
      file.write("path", { id, parent: parent?.parent ? parent.id : null, name }),
    );
    meter.listeners.add(() => file.appender.append("")); // which reports a failed write
    this.#timer = setInterval(() => this.tick(), 1000).unref();
  }

  get folder(): string {
    return dirname(this.file.appender.path);
  }

  /** Timers starve during training, so sections call this too. */
  tick(): void {
    const start = performance.now();
    if (start < this.#statusDueMs) return;
    this.#writeStatus();
    const period = Math.max(
      1000 * STATUS_PERIOD_SHARE * this.file.seconds,
      STATUS_PERIOD_PER_COST * (performance.now() - start),
    );
    this.#statusDueMs = start + Math.min(Math.max(period, 1000 * MIN_STATUS_SECONDS), 1000 * MAX_STATUS_SECONDS);
  }

  close(): void {
    this.file.appender.close();
  }

  #writeStatus(): void {
    const summary = this.meter.summarizeRun();
    const status: Status = {
      framework: framework.describe(),
      gpus: summary.gpus.flatMap(gpuStatusOf),
      gpuError: summary.gpuError,
      tensorCaveat: this.meter.conditions.tensorCaveat,
      leaks: findLeaks(this.meter, this.paths.list(), () => summary),
    };
    this.file.write("status", status);
  }

  #finish(): void {
    clearInterval(this.#timer);
    // First, since it folds the last peaks into the last sample.
    this.#writeStatus();
    this.meter.sampler.flushJournal();
    this.file.write("end", {});
    this.file.leave();
  }
}

/** A folder that the user named wrongly is an error. A full disk, or a folder that a launcher named, is a warning. */
function openRunFile(target: RunTarget, fields: HeaderFields, warn: Warn): RunFile | null {
  try {
    const file = new RunFile(target, fields, warn);
    if (!native().addon) warn("no addon", "Without the native addon, the run file gets no samples and no sections.");
    return file;
  } catch (error) {
    const code = ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code;
    if (!target.shared && code !== "ENOSPC" && code !== "EDQUOT") throw error;
    warn("run file", messageOf(error).replace("tensorglass: the", "The"));
    return null;
  }
}

/** `command` is the job's, where this process is its launcher. Null where nothing is recorded. */
export function startRecording(
  options: ProfilerOptions,
  command: string[] | undefined,
  { meter, sections, identity }: Internals,
): Recording | null {
  const launchersFolder = process.env[RUN_DIR_VARIABLE];
  const folder = options.runDir ?? launchersFolder;
  if (!folder) return null;
  const shared = !command && Boolean(launchersFolder) && resolve(folder) === resolve(launchersFolder as string);
  const { devices: gpus, gpuError } = meter.conditions;
  const { rank, worldSize } = identity;
  const fields = { rank, worldSize, intervalSeconds: (options.intervalMs ?? 10) / 1000, gpus, gpuError };
  const file = openRunFile({ folder, shared, command }, fields, sections.warn);
  return file && new Recording(file, meter, sections.paths);
}
