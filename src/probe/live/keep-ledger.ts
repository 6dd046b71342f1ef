// Keeps a profiler's running figures in a ledger: for `serveMetrics`, and for the watcher of `run --metrics` and `--otlp`.
import { closeSync, mkdirSync, openSync, readlinkSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { every, nowMs } from "../../base/clock.js";
import { undoAll } from "../../base/intercept.js";
import type { Undo } from "../../base/listeners.js";
import { threads } from "../../base/package-files.js";
import { INNER_CHANNELS, keyOf, levelsOf } from "../../figures/live/counts.js";
import { Ledger, PAGE_BYTES } from "../../format/ledger.js";
import { runSettings } from "../../format/run-settings.js";
import { native } from "../addon/load.js";
import type { Core } from "../core.js";
import { hasAutomaticRecorder, jobsRecorders } from "../recording/recorders.js";
import type { Span } from "../sections/span.js";
import { threadTurns } from "../sections/thread-edges.js";
import { servingOf } from "../serving/serving-watch.js";
import { countCalls } from "./count-calls.js";
import { countMetrics, countSections } from "./count-sections.js";
import { DEFAULT_MAX_LABELS, guarded, LiveSeries } from "./live-series.js";

const TICK_MS = 500;

/** Where a thread has several profilers, these keep each thing from being counted twice. */
interface Shares {
  hasCalls(): boolean;
  hasSection(span: Span): boolean;
}

const EVERYTHING: Shares = { hasCalls: () => true, hasSection: () => true };

/** `onTick` is for what else is to be brought up to date twice a second. */
export function keepLedger(core: Core, series: LiveSeries, shares = EVERYTHING, onTick?: () => void): Undo {
  const { busy } = servingOf(core).followRequests();
  let dueMs = 0;
  const tick = guarded(() => {
    if (nowMs() < dueMs || core.sampling.stopped) return;
    dueMs = nowMs() + TICK_MS / 2;
    core.sampling.sampler.collect();
    if (!shares.hasCalls()) return;
    const joules = busy.joules();
    if (joules !== null) series.ledger.set(keyOf("requestEnergy", {}), [joules, busy.totals.count, 1]);
    onTick?.();
  });
  const undos = [
    ...countCalls(core, series, shares.hasCalls),
    ...countSections(core, series, shares.hasSection),
    countMetrics(core, series),
    every(TICK_MS, tick),
    threadTurns.add(tick),
  ];
  undos.push(core.on("stopping", () => undoAll(undos)));
  return () => undoAll(undos);
}

function mapPage(folder: string): ArrayBuffer {
  // A cleaner of temporary files removes a folder that has long been empty.
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const path = join(folder, crypto.randomUUID());
  const file = openSync(path, "wx+", 0o600);
  const page = native().addon?.mapFile(file, PAGE_BYTES);
  closeSync(file);
  if (page) return page;
  rmSync(path, { force: true });
  throw new Error(`${folder} has no room`);
}

let ofThread: Ledger | undefined;

/** Does nothing unless the launcher has asked for it. */
export function keepLaunchersLedger(core: Core): void {
  const { ledgerFolder } = runSettings();
  if (!ledgerFolder || !core.recording) return;
  ofThread ??= new Ledger(() => mapPage(ledgerFolder), Number(basename(readlinkSync("/proc/thread-self"))));
  const ledger = ofThread;
  const shares: Shares = {
    hasCalls: () => core.role === "automatic" || (!hasAutomaticRecorder() && jobsRecorders()[0] === core.recording),
    hasSection: ({ isRecorded }) => isRecorded,
  };
  // The threads of a process share its allocator.
  const isOwn = (channel: string) =>
    INNER_CHANNELS.includes(channel) && (threads().isMainThread || channel === "tensors" || channel === "heap");
  keepLedger(core, new LiveSeries(ledger, DEFAULT_MAX_LABELS), shares, () => {
    const uuids = core.conditions.devices.map(({ uuid }) => uuid);
    for (const [key, cells] of levelsOf(core.sampling.sampler.state().values, uuids, isOwn)) ledger.set(key, cells);
  });
}
