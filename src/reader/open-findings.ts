// The findings of a run that is still going. A long run takes seconds to read, so a thread of its own judges it.
import type { Worker } from "node:worker_threads";
import { startWorker } from "../base/package-files.js";
import { keyOf } from "../figures/live/counts.js";
import type { CheckResult } from "./checks/checks.js";

export class OpenFindings {
  readonly #worker: Worker;
  #checks: CheckResult[] = [];

  constructor(folder: string) {
    this.#worker = startWorker("findings-worker", folder)
      .on("message", (checks: CheckResult[]) => {
        this.#checks = checks;
      })
      .on("error", () => {
        this.#checks = [];
      });
    this.#worker.unref();
  }

  /** A check that was not judged has none. */
  entries(): [string, number[]][] {
    return this.#checks
      .filter(({ result }) => result !== "unjudged")
      .map(({ name, result }) => [keyOf("finding", { kind: name }), [Number(result === "found")]]);
  }

  stop(): void {
    void this.#worker.terminate();
  }
}
