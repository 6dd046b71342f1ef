// Time, FLOPs and memory of each kernel, by kernel, by input shapes and by layer.

import { nowMs } from "../../base/clock.js";
import { addOpTimes, bySlowerSide, remainderOf } from "../../figures/op-times.js";
import type { ModelLike, Undo } from "../adapters/adapter-types.js";
import { frameworks } from "../adapters/frameworks.js";
import { rationedCapture } from "../stacks/call-site.js";
import { type TransferRow, TransferTotals } from "../stacks/transfer-totals.js";
import { type FlopCount, FlopTally } from "./flops.js";
import { type OpRow, OpRows } from "./op-rows.js";
import { OpTrace } from "./op-trace.js";

export type { OpRow };

export interface OpProfile<Row = OpRow> {
  kind: "ops";
  /** `device`: the GPU was traced, or waited for around each kernel. `host`: neither, and `timingReason` says what that means. */
  timing: "host" | "device";
  timingReason: string | null;
  /** In kernels. */
  seconds: number;
  /** From start to end: the kernels, the transfers, and the remainder, which is JavaScript and waiting. */
  wallSeconds: number;
  remainderSeconds: number;
  /** Tensors that were read back or uploaded outside kernels, by the user's line. Longest first. */
  transfers: TransferRow[];
  flops: FlopCount;
  /** Each with the slowest row first. */
  byKernel: Row[];
  byShapes: Row[];
  byLayer: Row[];
}

const affordableSite = rationedCapture(0.002);

export const LAUNCH_ONLY = "The GPU was not waited for, so a kernel's time may be only that of its launch.";

/** A row of any framework. */
export type AnyOpRow = Omit<OpRow, "peakBytes"> & { peakBytes?: number; provider?: string };

/** Adds up the rows that are alike once `erase` is applied. */
export function regroup<Row extends AnyOpRow>(rows: Row[], erase: Partial<Row>): Row[] {
  const groups = new Map<string, Row>();
  for (const row of rows.map((each) => ({ ...each, ...erase }))) {
    const key = `${row.phase} ${row.provider} ${row.kernel} ${row.inputShapes?.join(";")} ${row.inputShapes?.length} ${row.layer === null ? "" : `/${row.layer}`}`;
    const group = groups.get(key);
    if (!group) {
      groups.set(key, row);
      continue;
    }
    addOpTimes(group, row);
    for (const sum of ["calls", "uncountedCalls", "outputBytes"] as const) group[sum] += row[sum];
    group.flops = (group.flops ?? 0) + (row.flops ?? 0);
    if (row.peakBytes !== undefined) group.peakBytes = Math.max(group.peakBytes ?? 0, row.peakBytes);
  }
  return [...groups.values()]
    .map((row) => (row.uncountedCalls > 0 && row.flops === 0 ? { ...row, flops: null } : row))
    .sort(bySlowerSide);
}

export class OpRecorder {
  readonly stop: Undo;
  readonly #tally = new FlopTally();
  readonly #rows = new OpRows();
  readonly #trace = OpTrace.start();
  #synchronized = !this.#trace;
  readonly #transfers = new TransferTotals(affordableSite);
  readonly #startMs: number;
  #endMs: number | null = null;
  #pausedAtMs: number | null = null;
  #pausedMs = 0;

  /** `waitForDevice` returns whether it could. */
  constructor(waitForDevice: () => boolean, model: ModelLike | undefined) {
    const wait = () => {
      if (this.#synchronized) this.#synchronized = waitForDevice();
    };
    wait();
    const cells = new Float64Array(2);
    const tensors = frameworks.watchTensors(cells);
    let start = 0;
    const stopWatching = frameworks.watchKernels({
      attribute: { sites: false, model },
      before: () => {
        if (this.#pausedAtMs !== null) return;
        wait();
        cells[1] = cells[0] as number;
        this.#trace?.beforeOp();
        start = nowMs();
      },
      after: (run) => {
        if (this.#pausedAtMs !== null) return;
        const hostSeconds = (nowMs() - start) / 1000;
        wait();
        const seconds = this.#synchronized ? (nowMs() - start) / 1000 : hostSeconds;
        const peakBytes = cells[1] as number;
        const row = this.#rows.add(
          run,
          seconds,
          hostSeconds,
          this.#tally.add(run),
          frameworks.outputBytesOf(run),
          peakBytes,
        );
        this.#trace?.afterOp(row);
      },
    });
    const stopTransfers = frameworks.watchTransfers((transfer) =>
      this.#pausedAtMs === null ? this.#transfers.add(transfer) : () => {},
    );
    this.#startMs = nowMs();
    this.stop = () => {
      this.setPaused(false);
      this.#endMs ??= nowMs();
      stopTransfers();
      stopWatching();
      tensors.release();
      this.#trace?.stop();
    };
  }

  /** While it is paused, neither kernels, transfers nor time count. Call it outside any kernel. */
  setPaused(isPaused: boolean): void {
    if (isPaused) this.#pausedAtMs ??= nowMs();
    else if (this.#pausedAtMs !== null) {
      this.#pausedMs += nowMs() - this.#pausedAtMs;
      this.#pausedAtMs = null;
    }
  }

  result(): OpProfile {
    const traced = this.#trace?.read();
    const rows = this.#rows.list(traced?.secondsOf);
    const flops = this.#tally.result();
    const transfers = this.#transfers.rows();
    const secondsOf = (all: { seconds: number }[]) => all.reduce((total, row) => total + row.seconds, 0);
    const wallSeconds = ((this.#endMs ?? nowMs()) - this.#startMs - this.#pausedMs) / 1000;
    return {
      kind: "ops",
      timing: traced || this.#synchronized ? "device" : "host",
      timingReason: traced ? traced.reason : !this.#synchronized && flops.onGpu ? LAUNCH_ONLY : null,
      seconds: secondsOf(rows),
      wallSeconds,
      remainderSeconds: remainderOf(wallSeconds, rows, transfers),
      transfers,
      flops,
      byKernel: regroup(rows, { inputShapes: null, layer: null }),
      byShapes: regroup(rows, { layer: null }),
      byLayer: regroup(rows, { kernel: null, inputShapes: null }),
    };
  }
}
