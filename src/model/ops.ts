// Time, FLOPs and memory of each kernel, by kernel, by input shapes and by layer.
import type { KernelRun, ModelLike, Undo } from "../framework/framework.js";
import { framework } from "../framework/index.js";
import { formatShape } from "../text/units.js";
import { type FlopCount, FlopTally } from "./flops.js";

export interface OpRow {
  /** Each of these three is null in the lists that do not group by it. `layer` is also null outside any layer. */
  kernel: string | null;
  inputShapes: number[][] | null;
  layer: string | null;
  phase: "forward" | "backward";
  calls: number;
  seconds: number;
  /** Null where a kernel of the row has no formula and the others have no FLOPs. */
  flops: number | null;
  uncountedCalls: number;
  outputBytes: number;
  /** The most that all live tensors held during one of the calls. */
  peakBytes: number;
}

export interface OpProfile {
  kind: "ops";
  /** `device`: the GPU was waited for around each kernel. `host`: it was not, and `timingReason` says what that means. */
  timing: "host" | "device";
  timingReason: string | null;
  /** In kernels. */
  seconds: number;
  flops: FlopCount;
  /** Each with the slowest row first. */
  byKernel: OpRow[];
  byShapes: OpRow[];
  byLayer: OpRow[];
}

/** Past this, kernels on new shapes share a row with no shapes. */
export const MAX_OP_ROWS = 20_000;

const LAUNCH_ONLY = "The GPU was not waited for, so a kernel's time may be only that of its launch.";

function hashShapes({ inputs }: KernelRun): number {
  let hash = 0;
  for (const name in inputs) {
    for (const size of inputs[name]?.shape ?? []) hash = (Math.imul(hash, 1_000_003) + size) | 0;
    hash = (Math.imul(hash, 31) + 7) | 0;
  }
  return hash >> 2; // a small integer, which a Map need not box
}

function hasShapes({ inputs }: KernelRun, shapes: number[][] | null): boolean {
  if (!shapes) return true;
  let index = 0;
  for (const name in inputs) {
    const shape = inputs[name]?.shape;
    if (!shape) continue;
    const known = shapes[index++];
    if (known?.length !== shape.length) return false;
    for (let axis = 0; axis < shape.length; axis++) if (known[axis] !== shape[axis]) return false;
  }
  return index === shapes.length;
}

function regroup(rows: OpRow[], erase: Partial<OpRow>): OpRow[] {
  const groups = new Map<string, OpRow>();
  for (const row of rows.map((each) => ({ ...each, ...erase }))) {
    const key = JSON.stringify([row.phase, row.kernel, row.layer, row.inputShapes?.map(formatShape)]);
    const group = groups.get(key);
    if (!group) {
      groups.set(key, row);
      continue;
    }
    for (const sum of ["calls", "seconds", "uncountedCalls", "outputBytes"] as const) group[sum] += row[sum];
    group.flops = (group.flops ?? 0) + (row.flops ?? 0);
    group.peakBytes = Math.max(group.peakBytes, row.peakBytes);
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
  readonly #index = new Map<number, OpRow[]>();
  #synchronized = true;

  /** `waitForDevice` returns whether it could. */
  constructor(waitForDevice: () => boolean, model: ModelLike | undefined) {
    const wait = () => {
      if (this.#synchronized) this.#synchronized = waitForDevice();
    };
    wait();
    const cells = new Float64Array(2);
    const tensors = framework.watchTensors(cells);
    let start = 0;
    const stopWatching = framework.watchKernels({
      attribute: { sites: false, model },
      before: () => {
        wait();
        cells[1] = cells[0] as number;
        start = performance.now();
      },
      after: (run) => {
        wait();
        this.#add(run, (performance.now() - start) / 1000, cells[1] as number);
      },
    });
    this.stop = () => {
      stopWatching();
      tensors.release();
    };
  }

  result(): OpProfile {
    const rows = structuredClone(this.#rows);
    const flops = this.#tally.result();
    return {
      kind: "ops",
      timing: this.#synchronized ? "device" : "host",
      timingReason: !this.#synchronized && flops.onGpu ? LAUNCH_ONLY : null,
      seconds: rows.reduce((total, row) => total + row.seconds, 0),
      flops,
      byKernel: regroup(rows, { inputShapes: null, layer: null }),
      byShapes: regroup(rows, { layer: null }),
      byLayer: regroup(rows, { kernel: null, inputShapes: null }),
    };
  }

  #add(run: KernelRun, seconds: number, peakBytes: number): void {
    const row = this.#rowOf(run, hashShapes(run));
    const flops = this.#tally.add(run);
    row.calls++;
    row.seconds += seconds;
    if (flops === null) row.uncountedCalls++;
    else row.flops = (row.flops as number) + flops;
    for (const output of run.outputs) row.outputBytes += framework.bytesOf(output);
    if (peakBytes > row.peakBytes) row.peakBytes = peakBytes;
  }

  #rowOf(run: KernelRun, hash: number): OpRow {
    const { name: kernel, layer, phase } = run;
    const candidates = this.#index.get(hash) ?? [];
    for (const row of candidates) {
      if (row.kernel === kernel && row.layer === layer && row.phase === phase && hasShapes(run, row.inputShapes))
        return row;
    }
    const overflow = Number.POSITIVE_INFINITY;
    if (this.#rows.length >= MAX_OP_ROWS && hash !== overflow) return this.#rowOf(run, overflow);
    const inputShapes =
      hash === overflow ? null : Object.values(run.inputs).flatMap((input) => (input ? [[...input.shape]] : []));
    const row = {
      kernel,
      inputShapes,
      layer,
      phase,
      calls: 0,
      seconds: 0,
      flops: 0,
      uncountedCalls: 0,
      outputBytes: 0,
      peakBytes: 0,
    };
    this.#index.set(hash, [...candidates, row]);
    this.#rows.push(row);
    return row;
  }
}
