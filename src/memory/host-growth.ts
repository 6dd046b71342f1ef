// Records the evidence for `hostLeak`: the levels that full collections leave, and who holds their growth. While nothing
// rises, it only reads a few numbers now and then. It runs by interrupt where the thread never yields.
import { frameworks } from "../adapters/index.js";
import type { Alarm } from "../addon/addon.js";
import type { HeapLevels } from "../addon/heap.js";
import { native } from "../addon/load.js";
import { after, nowMs } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { keepingLastMatch } from "../base/last-match.js";
import type { Core } from "../core/core.js";
import { activeRecorders } from "../core/recorders.js";
import type { FieldsOf, RecordType } from "../run/records.js";
import { ownRoot } from "../stacks/call-site.js";
import { HeapProfile, type Survivors } from "../stacks/heap-profile.js";
import { hasFirstRoom, keepingFirstRoom, tellWorkersOfFlags } from "./heap-room.js";
import { ResidentBySection } from "./resident-by-section.js";
import { Gains, makerOfBuffers, ReadArrays, retainerOf } from "./retainers.js";
import { Suspicion } from "./suspicion.js";

const MB = 2 ** 20;
const [MIN_PERIOD_MS, MAX_PERIOD_MS, PERIOD_SHARE] = [250, 1000, 0.02];
const START_UP_MS = 750;
// A look is a full collection. Together they may take this long, and this share of the run.
const [FREE_LOOK_MS, LOOK_SHARE] = [300, 0.03];
// A fast leak makes each look dearer faster than time pays for it. So a few more are allowed, each after this much growth.
const [EXTRA_LOOKS, EXTRA_LOOK_GROWTH] = [3, 1.2];
const FIRST_MS_PER_BYTE = 1 / MB;
const [COARSE_BYTES, FINE_BYTES] = [256 * 1024, 512];
const BURST_MS = 2000;
const MAX_FINE_PROFILES = 2;
const MIN_RECORD_SHARE = 0.005;
// Of the pace at which memory rose before the last look. Below this share it has stopped rising.
const MIN_PACE = 0.2;
const FIRST_PATIENCE_MS = 1000;

function record<T extends RecordType>(type: T, fields: FieldsOf<T>): void {
  for (const recorder of activeRecorders("oldest")) recorder.write(type, fields);
}

/** The heap without its young garbage. V8 makes objects old at once where they tend to last, so it may long not scavenge. */
function lastingBytesOf({ youngCollectedBytes }: HeapLevels): number {
  const spaces = process.getBuiltinModule("node:v8").getHeapSpaceStatistics();
  const old = spaces.reduce((sum, space) => sum + (space.space_name.startsWith("new_") ? 0 : space.space_used_size), 0);
  return Math.max(youngCollectedBytes, old);
}

class HostGrowthWatch {
  readonly #heap = new Suspicion(8 * MB);
  readonly #buffers = new Suspicion(8 * MB);
  readonly #native = new Suspicion(16 * MB);
  readonly #startMs = nowMs();
  readonly #alarm: Alarm | null = native().addon?.createAlarm(() => keepingLastMatch(() => this.#check())) ?? null;
  #cancelTimer = () => {};
  #isBusy = false;

  /** Since growth was first suspected. */
  #tracing: { profile: HeapProfile; gains: Gains<Survivors>; reads: ReadArrays; sinceMs: number } | null = null;
  #bySection: { rises: ResidentBySection; sinceMs: number } | null = null;
  #lastLook = { heap: Number.NaN, buffers: Number.NaN };
  #recent: number[] = [];
  /** When the last look was, and how long memory had taken to rise enough for it. */
  #lastRise = { atMs: this.#startMs, tookMs: 0 };
  #patienceMs = FIRST_PATIENCE_MS;
  #lookMs = 0;
  #msPerByte = FIRST_MS_PER_BYTE;
  #fineProfiles = 0;
  #extraLooks = 0;
  #forcedCount = 0;
  #recorded = { collections: 0, ms: 0 };

  constructor(readonly core: Core) {
    this.#schedule();
  }

  stop(): void {
    this.#isBusy = true;
    this.#cancelTimer();
    this.#alarm?.stop();
    this.#stopTracing();
    this.#endBurst();
  }

  get #isFineOver(): boolean {
    return this.#tracing?.profile.intervalBytes === FINE_BYTES && nowMs() - this.#tracing.sinceMs > BURST_MS;
  }

  #schedule(): void {
    const ms = Math.min(Math.max(PERIOD_SHARE * (nowMs() - this.#startMs), MIN_PERIOD_MS), MAX_PERIOD_MS);
    this.#cancelTimer();
    // An idle thread takes no interrupt.
    this.#cancelTimer = after(ms, () => this.#check());
    this.#alarm?.set((1.2 * ms) / 1000);
  }

  #check(): void {
    const levels = this.#isBusy ? null : this.core.readHeap();
    if (!levels) return;
    this.#isBusy = true;
    try {
      this.#recordCollection(levels);
      this.#follow(levels);
    } catch (error) {
      this.#lookMs = this.#extraLooks = Infinity;
      record("note", { message: `Growth of host memory cannot be traced to a line: ${messageOf(error)}.` });
    }
    this.#schedule();
    this.#isBusy = false;
  }

  #tensorBytesIn(home: "buffers" | "native"): number {
    return frameworks.homeOfTensors(frameworks.describe()) === home ? this.core.tensorBytes || 0 : 0;
  }

  /** Of V8's own accord. The tensors that were among the buffers at that moment are not known. */
  #recordCollection({ fullCollections, collectedAt, keptBytes, keptBufferBytes }: HeapLevels): void {
    const { collections, ms } = this.#recorded;
    const ageSeconds = (native().addon?.now() ?? 0) - collectedAt;
    if (fullCollections === collections || nowMs() - ms < MIN_RECORD_SHARE * (nowMs() - this.#startMs)) return;
    const knowsBuffers = ageSeconds > 0.1 && this.#tensorBytesIn("buffers") === 0;
    this.#recorded = { collections: fullCollections, ms: nowMs() };
    const bufferBytes = knowsBuffers ? keptBufferBytes : null;
    record("collected", { ageSeconds: Number(ageSeconds.toFixed(3)), heapBytes: keptBytes, bufferBytes });
  }

  #follow(levels: HeapLevels): void {
    const { residentBytes, bufferBytes } = levels;
    const rest = process.memoryUsage.rss() - residentBytes - bufferBytes - this.#tensorBytesIn("native");
    // Dead buffers come and go between two checks.
    this.#recent = [...this.#recent.slice(-1), bufferBytes - this.#tensorBytesIn("buffers")];
    const add = nowMs() - this.#startMs < START_UP_MS ? "startAt" : "add";
    this.#heap[add](lastingBytesOf(levels));
    this.#buffers[add](Math.min(...this.#recent));
    this.#native[add](rest);

    if (this.#heap.isDue || this.#buffers.isDue || this.#isFineOver) this.#look(levels);
    else if (this.#tracing) this.#stopIfLevel();
    if (this.#bySection && nowMs() - this.#bySection.sinceMs > BURST_MS) this.#endBurst();
    if (this.#native.isDue && !this.#bySection) {
      this.#bySection = { rises: new ResidentBySection(), sinceMs: nowMs() };
      this.#native.looked(rest, 0);
    }
  }

  /** Tracing slows the job, and after a warm-up no further look may come to end it. A leak that pauses gets ever longer. */
  #stopIfLevel(): void {
    const { atMs, tookMs } = this.#lastRise;
    const waitedMs = nowMs() - atMs;
    const rise = Math.max(this.#heap.rise, this.#buffers.rise);
    if (waitedMs < this.#patienceMs || rise >= (MIN_PACE * waitedMs) / tookMs) return;
    this.#stopTracing();
    this.#heap.isConfirmed = this.#buffers.isConfirmed = false;
    this.#patienceMs *= 4;
  }

  #endBurst(): void {
    const section = this.#bySection?.rises.stop();
    this.#bySection = null;
    if (section) record("retained", { section });
  }

  #startTracing(intervalBytes: number) {
    this.#stopTracing();
    const profile = new HeapProfile(intervalBytes, ownRoot());
    this.#tracing = { profile, gains: new Gains<Survivors>(), reads: new ReadArrays(), sinceMs: nowMs() };
    return this.#tracing;
  }

  #stopTracing(): void {
    this.#tracing?.profile.stop();
    this.#tracing?.reads.stop();
    this.#tracing = null;
  }

  #affordsLook(levels: HeapLevels): boolean {
    const allowedMs = FREE_LOOK_MS + LOOK_SHARE * (nowMs() - this.#startMs) - this.#lookMs;
    if (this.#msPerByte * Math.max(levels.keptBytes, levels.usedBytes / 2) <= allowedMs) return true;
    const { heap, buffers } = this.#lastLook;
    const hasGrown =
      (this.#heap.isConfirmed && lastingBytesOf(levels) > EXTRA_LOOK_GROWTH * heap) ||
      (this.#buffers.isConfirmed && Math.min(...this.#recent) > EXTRA_LOOK_GROWTH * buffers);
    return hasGrown && this.#extraLooks++ < EXTRA_LOOKS;
  }

  #look(before: HeapLevels): void {
    const startMs = nowMs();
    const isFine = this.#tracing?.profile.intervalBytes === FINE_BYTES;
    if (!this.#isFineOver && !this.#affordsLook(before)) return;
    const isFirst = !this.#tracing;
    const { profile, gains, reads } = this.#tracing ?? this.#startTracing(COARSE_BYTES);
    // V8 has freed the buffers that one collection found dead only by the start of the next.
    const isAboutBuffers = this.#buffers.isDue || this.#buffers.isConfirmed;
    const collect = () => {
      if (isAboutBuffers) profile.read();
      return profile.read();
    };
    const mayBeHealthy = !this.#heap.isConfirmed && !this.#buffers.isConfirmed;
    const survivors = mayBeHealthy && hasFirstRoom(before, this.#forcedCount) ? keepingFirstRoom(collect) : collect();
    const levels = this.core.readHeap() as HeapLevels;
    this.#forcedCount += levels.fullCollections - before.fullCollections;
    const kept = { heap: levels.keptBytes, buffers: levels.bufferBytes - this.#tensorBytesIn("buffers") };
    this.#recorded = { collections: levels.fullCollections, ms: nowMs() };
    record("collected", { heapBytes: kept.heap, bufferBytes: isAboutBuffers ? Math.max(0, kept.buffers) : null });

    const grown = { heap: kept.heap - this.#lastLook.heap, buffers: kept.buffers - this.#lastLook.buffers };
    this.#lastLook = kept;
    this.#recent = [];
    this.#heap.looked(kept.heap, isFirst ? null : grown.heap);
    this.#buffers.looked(kept.buffers, isFirst ? null : grown.buffers);
    const ofHeap = gains.blame(survivors, grown.heap);
    const ofBuffers = reads.blame(grown.buffers) ?? (isFine ? makerOfBuffers(survivors, FINE_BYTES) : null);
    if (ofHeap && this.#heap.isConfirmed) record("retained", { heap: retainerOf(ofHeap) });
    if (ofBuffers && this.#buffers.isConfirmed) {
      record("retained", { buffers: ofBuffers });
      this.#fineProfiles = MAX_FINE_PROFILES;
    }

    if (!this.#heap.isConfirmed && !this.#buffers.isConfirmed) this.#stopTracing();
    else if (isFine && (ofBuffers || this.#isFineOver)) this.#startTracing(COARSE_BYTES);
    else if (!isFirst && !isFine && this.#buffers.isConfirmed && this.#fineProfiles++ < MAX_FINE_PROFILES)
      this.#startTracing(FINE_BYTES);
    this.#lastRise = { atMs: nowMs(), tookMs: startMs - this.#lastRise.atMs };
    this.#lookMs += nowMs() - startMs;
    this.#msPerByte = (nowMs() - startMs) / kept.heap;
  }
}

const cores: Core[] = [];
let watch: HostGrowthWatch | null = null;

/** For a core that records. A thread has one watch, which its oldest such core serves. */
export function recordHostGrowth(core: Core): void {
  tellWorkersOfFlags();
  cores.push(core);
  watch ??= new HostGrowthWatch(core);
  core.on("closing", () => {
    cores.splice(cores.indexOf(core), 1);
    if (watch?.core !== core) return;
    watch.stop();
    watch = cores[0] ? new HostGrowthWatch(cores[0]) : null;
  });
}
