// A run that may still be growing, for the views that follow it.
import { hostname } from "node:os";
import { nowMs } from "../base/clock.js";
import { isAlive } from "./files/liveness.js";
import { EmptyRunError, latestAttemptIn } from "./files/run-folder.js";
import { longestPauseOf } from "./model/process-model.js";
import { RunModel } from "./model/run-model.js";
import { buildReport, type Report } from "./report.js";

const MIN_PAUSE_MS = 200;
// A viewer on the job's machine takes no more than a fifth of a core.
const PAUSE_PER_COST = 4;
const MAX_PAUSE_MS = 1000;
// Another machine's clock may differ, and a shared disk shows its writes late. So its file is taken for dead only after this.
const REMOTE_SILENCE_MS = 60_000;
// The process id of an older run may be another process's by now.
const MAX_AGE_MS = 600_000;

/** By a process's label: for how many seconds its file has not grown, where that is longer than it should be. */
export type Silences = Map<string, number>;

export class LiveRun {
  readonly model: RunModel;
  /** It changes whenever the report may have. */
  version = "";
  #report: Report | null = null;
  #dueMs = 0;
  readonly #grown = new Map<string, { end: number; ms: number }>();

  /** Throws as `RunModel` does. */
  constructor(readonly location: string) {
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

  /** The processes that may still be alive and whose files have stopped growing, as when a job is stopped or frozen. */
  get silences(): Silences {
    const isRecent = this.model.run.files.some(({ modifiedMs }) => Date.now() - modifiedMs < MAX_AGE_MS);
    const silent = this.model.processes.flatMap(({ label, end, state, header }) => {
      const seen = this.#grown.get(label);
      // A file that this machine writes tells how long it was silent before anyone looked.
      const unseenMs =
        !seen && header.host === hostname() ? Date.now() - 1000 * (this.model.run.startUnixSeconds + end) : 0;
      const grown = seen?.end === end ? seen : { end, ms: nowMs() - Math.max(0, unseenMs) };
      this.#grown.set(label, grown);
      const ms = nowMs() - grown.ms;
      const isGivenUp = header.host !== hostname() && ms > REMOTE_SILENCE_MS;
      const isWaitedFor =
        state === "killed"
          ? isRecent && isAlive(header) && !isGivenUp
          : state === "running" && ms > 1000 * longestPauseOf(header);
      return isWaitedFor ? [[label, ms / 1000] as const] : [];
    });
    return new Map(silent);
  }

  /** Whether there may be more to come. */
  get goesOn(): boolean {
    return this.report.state === "running" || this.silences.size > 0;
  }
}

/** Gives the latest run of a folder that may be used again. Until a new attempt has a record, that is the one before. */
export function followLatestAttempt(location: string): () => LiveRun {
  let run: LiveRun | null = null;
  return () => {
    const latest = latestAttemptIn(location) ?? location;
    try {
      if (run?.location !== latest) run = new LiveRun(latest);
    } catch (error) {
      if (!(error instanceof EmptyRunError)) throw error;
      run ??= new LiveRun(location);
    }
    return run;
  };
}
