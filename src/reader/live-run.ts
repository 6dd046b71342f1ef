// A run that may still be growing, for the views that follow it.
import { nowMs } from "../base/clock.js";
import { RunModel } from "./model/run-model.js";
import { buildReport, type Report } from "./report.js";

const MIN_PAUSE_MS = 200;
// A viewer on the job's machine takes no more than a fifth of a core.
const PAUSE_PER_COST = 4;
const MAX_PAUSE_MS = 1000;

export class LiveRun {
  readonly model: RunModel;
  /** It changes whenever the report may have. */
  version = "";
  #report: Report | null = null;
  #dueMs = 0;

  /** Throws as `RunModel` does. */
  constructor(location: string) {
    this.model = new RunModel(location);
  }

  /** Takes in what is new, unless it has just done that. */
  get report(): Report {
    const start = nowMs();
    if (this.#report && start < this.#dueMs) return this.#report;
    const { model } = this;
    model.update();
    const version = [...model.run.files.map(({ size }) => size), ...model.processes.map(({ state }) => state[0])].join(
      "-",
    );
    if (!this.#report || version !== this.version) this.#report = buildReport(model);
    this.version = version;
    this.#dueMs = nowMs() + Math.min(MAX_PAUSE_MS, Math.max(MIN_PAUSE_MS, PAUSE_PER_COST * (nowMs() - start)));
    return this.#report;
  }
}
