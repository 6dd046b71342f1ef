// What a profiler writes to its run file, beside the samples and sections that the addon writes.
import { dirname } from "node:path";
import { messageOf } from "../errors.js";
import { framework } from "../framework/index.js";
import type { Warn } from "../logger.js";
import { native } from "../native.js";
import { type HeaderFields, RunFile, type RunTarget } from "../run/run-file.js";
import { findLeaks } from "./leaks.js";
import type { Meter } from "./meter.js";
import type { Paths } from "./paths.js";

// The status is what a killed job leaves of its leaks and totals. It is written ever less often.
const MIN_STATUS_SECONDS = 0.5;
const MAX_STATUS_SECONDS = 60;
const STATUS_PERIOD_SHARE = 0.1;
const STATUS_PERIOD_PER_COST = 1000;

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
    meter.onChange = () => file.appender.append(""); // which reports a failed write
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
    const leaks = findLeaks(this.meter, this.paths.list(), () => summary);
    this.file.write("status", { framework: framework.describe(), summary, leaks });
  }

  #finish(): void {
    clearInterval(this.#timer);
    this.meter.sampler.flushJournal();
    this.#writeStatus();
    this.file.write("end", {});
    this.file.leave();
  }
}

/** A folder that the user named wrongly is an error. A full disk, or a folder that a launcher named, is a warning. */
export function openRunFile(target: RunTarget, fields: HeaderFields, warn: Warn): RunFile | null {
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
