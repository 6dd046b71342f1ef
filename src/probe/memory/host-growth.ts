// Records who holds the growth of host memory. The addon records V8's own collections and samples what survives them
// (native/v8/heap_tracer.h). This adds what needs JavaScript, when the job gives it a turn.

import { every, nowMs } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { undoAll } from "../../base/intercept.js";
import type { Undo } from "../../base/listeners.js";
import { scriptRulesOf } from "../../base/sources/file-origins.js";
import { ownRoot } from "../../base/sources/own-root.js";
import { homeOfTensors } from "../../format/framework-info.js";
import type { HeapLevels } from "../../format/heap-cells.js";
import { runSettings } from "../../format/run-settings.js";
import { mappedSourceOf } from "../../format/stacks/raw-stacks.js";
import { retainersOf } from "../../format/stacks/survivors.js";
import { frameworks } from "../adapters/frameworks.js";
import type { Core } from "../core.js";
import { offerToWrite } from "../recording/thread-writers.js";
import { threadTurns } from "../sections/thread-edges.js";
import { yieldToJobsProfilers } from "../stacks/jobs-profilers.js";
import { describeUntestedV8 } from "../stacks/tested-v8.js";
import { ReadArrays } from "./read-arrays.js";
import { ResidentBySection } from "./resident-by-section.js";
import { Suspicion } from "./suspicion.js";

const MB = 2 ** 20;
const [MIN_PERIOD_MS, MAX_PERIOD_MS, PERIOD_SHARE] = [250, 1000, 0.02];
const START_UP_MS = 750;
const BURST_MS = 2000;
const MIN_BUFFER_GROWTH_BYTES = 8 * MB;
// Reads are followed until buffers have not grown for this long, and for twice as long as they last took to.
const MIN_PATIENCE_SECONDS = 4;

class HostGrowthWatch {
  readonly #root = ownRoot();
  /** Whether the addon may use V8's heap profiler here. */
  readonly #samples = this.#root !== null && describeUntestedV8() === null;
  readonly #native = new Suspicion(16 * MB);
  readonly #startMs = nowMs();
  readonly #undos: Undo[];
  #dueMs = this.#startMs + MIN_PERIOD_MS;
  #bySection: { rises: ResidentBySection; sinceMs: number } | null = null;
  #reads: ReadArrays | null = null;
  /** What a full collection left in buffers when they last grew, and how long that growth had taken. */
  #buffers: { bytes: number; at: number; tookSeconds: number } | null = null;

  constructor(
    private readonly core: Core,
    forcesCollections: boolean,
  ) {
    if (this.#samples) yieldToJobsProfilers();
    const [rules, writer] = [scriptRulesOf(this.#root ?? ""), core.recording?.writer ?? null];
    core.sampling.sampler.traceHeap({ writer, rules, samples: this.#samples, forcesCollections });
    const checkIfDue = () => void (nowMs() >= this.#dueMs && this.#check());
    this.#undos = [
      every(MIN_PERIOD_MS, checkIfDue),
      threadTurns.add(checkIfDue),
      ...(core.code ? [core.code.transferred.add(checkIfDue)] : []),
    ];
  }

  stop(): void {
    undoAll(this.#undos);
    this.#check();
    this.core.sampling.sampler.traceHeap(null);
    this.#reads?.stop();
    this.#endBurst();
  }

  #check(): void {
    this.#dueMs = nowMs() + Math.min(Math.max(PERIOD_SHARE * (nowMs() - this.#startMs), MIN_PERIOD_MS), MAX_PERIOD_MS);
    const levels = this.core.recording?.readHeap();
    if (!levels) return;
    try {
      if (this.#samples) yieldToJobsProfilers();
      this.#recordRetainers();
      this.#followBuffers(levels);
      this.#followNative(levels);
    } catch (error) {
      undoAll(this.#undos);
      this.core.record("note", { message: `Growth of host memory cannot be traced to a line: ${messageOf(error)}.` });
    }
  }

  /** A reader can do the same with the addon's record, but only while the sources are there as they were. */
  #recordRetainers(): void {
    const root = this.#root as string;
    for (const line of this.core.sampling.sampler.takeSurvivors()) {
      const survivors = JSON.parse(line);
      const retainers = retainersOf(survivors, { of: (site) => mappedSourceOf(site, root), canRead: () => true });
      this.core.record("retained", { ...retainers, survivorsAt: survivors.t });
    }
  }

  #tensorBytesIn(home: "buffers" | "native"): number {
    return homeOfTensors(frameworks.describe()) === home ? this.core.tensorBytes || 0 : 0;
  }

  #followBuffers({ keptBufferBytes, bufferBytes, collectedAt, fullCollections }: HeapLevels): void {
    const bytes = (fullCollections > 0 ? keptBufferBytes : bufferBytes) - this.#tensorBytesIn("buffers");
    this.#buffers ??= { bytes, at: collectedAt, tookSeconds: 0 };
    const [grownBytes, seconds] = [bytes - this.#buffers.bytes, collectedAt - this.#buffers.at];
    if (grownBytes < 0) this.#buffers.bytes = bytes;
    if (grownBytes >= MIN_BUFFER_GROWTH_BYTES && seconds > 0) {
      const buffers = this.#reads?.blame(grownBytes, collectedAt);
      if (buffers) this.core.record("retained", { buffers });
      this.#buffers = { bytes, at: collectedAt, tookSeconds: this.#reads ? seconds : 0 };
      this.#reads ??= new ReadArrays();
    } else if (seconds > MIN_PATIENCE_SECONDS + 2 * this.#buffers.tookSeconds) {
      this.#reads?.stop();
      this.#reads = null;
    }
  }

  #followNative({ residentBytes, bufferBytes }: HeapLevels): void {
    const rest = process.memoryUsage.rss() - residentBytes - bufferBytes - this.#tensorBytesIn("native");
    if (nowMs() - this.#startMs < START_UP_MS) this.#native.startAt(rest);
    else this.#native.add(rest);
    if (this.#bySection && nowMs() - this.#bySection.sinceMs > BURST_MS) this.#endBurst();
    if (this.#native.isDue && !this.#bySection) {
      this.#bySection = { rises: new ResidentBySection(), sinceMs: nowMs() };
      this.#native.looked(rest);
    }
  }

  #endBurst(): void {
    const section = this.#bySection?.rises.stop();
    this.#bySection = null;
    if (section) this.core.record("retained", { section });
  }
}

/** For a core that records. With `forcesCollections`, V8 is made to collect now and then, to settle a small leak. */
export function recordHostGrowth(core: Core, forcesCollections: boolean): void {
  let watch: HostGrowthWatch | null = null;
  const setChosen = (isChosen: boolean) => {
    if (!isChosen) watch?.stop();
    watch = isChosen ? (watch ?? new HostGrowthWatch(core, forcesCollections)) : null;
  };
  const isPreferred = core.hasOwnFolder || (forcesCollections && runSettings().leakSites !== "full");
  core.on("closing", offerToWrite("heap", { isPreferred, setChosen }));
}
