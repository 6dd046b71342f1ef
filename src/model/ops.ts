// Time, FLOPs and memory of each kernel, by kernel, by input shapes and by layer.

import { frameworks } from "../adapters/index.js";
import type { KernelRun, ModelLike, Undo } from "../adapters/types.js";
import { nowMs } from "../base/clock.js";
import { type TransferRow, TransferTotals } from "../core/transfer-totals.js";
import { rationedCapture } from "../stacks/call-site.js";
import { type FlopCount, FlopTally } from "./flops.js";
import { OpTrace } from "./op-trace.js";

export interface OpRow {
  /** Each of these three is null in the lists that do not group by it. `layer` is also null outside any layer. */
  kernel: string | null;
  inputShapes: number[][] | null;
  layer: string | null;
  phase: "forward" | "backward" | "optimizer";
  calls: number;
  seconds: number;
  /** Null where a kernel of the row has no formula and the others have no FLOPs. */
  flops: number | null;
  uncountedCalls: number;
  outputBytes: number;
  /** The most that all live tensors held during one of the calls. */
  peakBytes: number;
}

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

/** Past this, kernels on new shapes share a row with no shapes. */
const MAX_OP_ROWS = 20_000;

const RECENT_KERNELS = 8192;
const affordableSite = rationedCapture(0.002);

export const LAUNCH_ONLY = "The GPU was not waited for, so a kernel's time may be only that of its launch.";

type Shapes = (readonly number[])[];

function hashOf(kernel: string, shapes: Shapes): number {
  let hash = kernel.length * 128 + kernel.charCodeAt(0);
  for (const shape of shapes) {
    hash = (Math.imul(hash, 31) + 7) | 0;
    for (let axis = 0; axis < shape.length; axis++) hash = (Math.imul(hash, 1_000_003) + (shape[axis] as number)) | 0;
  }
  return hash >> 2; // a small integer, which a Map need not box
}

function sameShape(given: readonly number[], known: readonly number[] | undefined): boolean {
  if (given.length !== known?.length) return false;
  for (let axis = 0; axis < given.length; axis++) if (given[axis] !== known[axis]) return false;
  return true;
}

interface Entry {
  row: OpRow;
  /** Where it last stood among the recent kernels. */
  position: number;
}

const phaseOf = ({ phase, isUpdate }: KernelRun) => (isUpdate ? "optimizer" : phase);

/** A row with no shapes fits any. */
function fits({ row }: Entry, run: KernelRun): boolean {
  if (row.kernel !== run.name || row.layer !== run.layer || row.phase !== phaseOf(run)) return false;
  const known = row.inputShapes;
  if (known === null) return true;
  let count = 0;
  for (const name in run.inputs) {
    const input = run.inputs[name];
    if (input && !sameShape(input.shape, known[count++])) return false;
  }
  return count === known.length;
}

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
    for (const sum of ["calls", "seconds", "uncountedCalls", "outputBytes"] as const) group[sum] += row[sum];
    group.flops = (group.flops ?? 0) + (row.flops ?? 0);
    if (row.peakBytes !== undefined) group.peakBytes = Math.max(group.peakBytes ?? 0, row.peakBytes);
  }
  return [...groups.values()]
    .map((row) => (row.uncountedCalls > 0 && row.flops === 0 ? { ...row, flops: null } : row))
    .sort((a, b) => b.seconds - a.seconds);
}

export class OpRecorder {
  readonly stop: Undo;
  readonly #tally = new FlopTally();
  readonly #rows: OpRow[] = [];
  /** By a hash of the input shapes, since making a string for each kernel would double the cost. */
  readonly #index = new Map<number, Entry[]>();
  /** Steps repeat, so a kernel is nearly always the one that followed its predecessor last time. */
  readonly #recent: (Entry | null)[] = new Array(RECENT_KERNELS).fill(null);
  #position = 0;
  #expectedAt = 0;
  readonly #trace = OpTrace.start();
  #synchronized = !this.#trace;
  readonly #transfers = new TransferTotals(affordableSite);
  readonly #startMs: number;
  #endMs: number | null = null;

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
        wait();
        cells[1] = cells[0] as number;
        this.#trace?.beforeOp();
        start = nowMs();
      },
      after: (run) => {
        wait();
        this.#add(run, (nowMs() - start) / 1000, cells[1] as number);
      },
    });
    const stopTransfers = frameworks.watchTransfers((transfer) => this.#transfers.add(transfer));
    this.#startMs = nowMs();
    this.stop = () => {
      this.#endMs ??= nowMs();
      stopTransfers();
      stopWatching();
      tensors.release();
      this.#trace?.stop();
    };
  }

  result(): OpProfile {
    const traced = this.#trace?.read();
    const rows = this.#rows.map((row) => ({
      ...row,
      seconds: traced?.secondsOf(row) ?? row.seconds,
      inputShapes: row.inputShapes?.map((shape) => [...shape]) ?? null,
    }));
    const flops = this.#tally.result();
    const transfers = this.#transfers.rows();
    const secondsOf = (all: { seconds: number }[]) => all.reduce((total, row) => total + row.seconds, 0);
    const wallSeconds = ((this.#endMs ?? nowMs()) - this.#startMs) / 1000;
    return {
      kind: "ops",
      timing: traced || this.#synchronized ? "device" : "host",
      timingReason: traced ? traced.reason : !this.#synchronized && flops.onGpu ? LAUNCH_ONLY : null,
      seconds: secondsOf(rows),
      wallSeconds,
      remainderSeconds: Math.max(0, wallSeconds - secondsOf(rows) - secondsOf(transfers)),
      transfers,
      flops,
      byKernel: regroup(rows, { inputShapes: null, layer: null }),
      byShapes: regroup(rows, { layer: null }),
      byLayer: regroup(rows, { kernel: null, inputShapes: null }),
    };
  }

  #add(run: KernelRun, seconds: number, peakBytes: number): void {
    let entry = this.#recent[this.#expectedAt];
    if (!entry?.row.inputShapes || !fits(entry, run)) {
      const shapes = Object.values(run.inputs).flatMap((input) => (input ? [input.shape] : []));
      entry = this.#entryOf(run, shapes);
      this.#expectedAt = entry.position;
    }
    this.#recent[this.#position] = entry;
    entry.position = this.#position;
    this.#position = (this.#position + 1) % RECENT_KERNELS;
    this.#expectedAt = (this.#expectedAt + 1) % RECENT_KERNELS;
    const { row } = entry;
    this.#trace?.afterOp(row);
    const flops = this.#tally.add(run);
    row.calls++;
    row.seconds += seconds;
    if (flops === null) row.uncountedCalls++;
    else row.flops = (row.flops as number) + flops;
    row.outputBytes += frameworks.outputBytesOf(run);
    if (peakBytes > row.peakBytes) row.peakBytes = peakBytes;
  }

  #entryOf(run: KernelRun, shapes: Shapes | null): Entry {
    const { name: kernel, layer } = run;
    const hash = shapes ? hashOf(kernel, shapes) : Number.NaN;
    const candidates = this.#index.get(hash) ?? [];
    for (const entry of candidates) if (fits(entry, run)) return entry;
    if (shapes && this.#rows.length >= MAX_OP_ROWS) return this.#entryOf(run, null);
    const inputShapes = shapes?.map((shape) => [...shape]) ?? null;
    const row: OpRow = {
      kernel,
      inputShapes,
      layer,
      phase: phaseOf(run),
      calls: 0,
      seconds: 0,
      flops: 0,
      uncountedCalls: 0,
      outputBytes: 0,
      peakBytes: 0,
    };
    const entry = { row, position: 0 };
    this.#index.set(hash, [...candidates, entry]);
    this.#rows.push(row);
    return entry;
  }
}
