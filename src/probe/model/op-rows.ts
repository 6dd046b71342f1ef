// The rows of an op table while kernels run: one for each kernel, layer, phase and set of input shapes.
// A kernel leaves the processor's caches cold, so a row's sums and shapes lie side by side in one array.
import type { KernelRun } from "../adapters/adapter-types.js";

export interface OpRow {
  /** Each of these three is null in the lists that do not group by it. `layer` is also null outside any layer. */
  kernel: string | null;
  inputShapes: number[][] | null;
  layer: string | null;
  phase: "forward" | "backward" | "optimizer";
  calls: number;
  /** By the profile's `timing`. */
  seconds: number;
  /** Until its calls returned, with no wait for the GPU. */
  hostSeconds: number;
  /** Null unless the GPU's work was traced. */
  deviceSeconds: number | null;
  /** Null where a kernel of the row has no formula and the others have no FLOPs. */
  flops: number | null;
  uncountedCalls: number;
  outputBytes: number;
  /** The most that all live tensors held during one of the calls. */
  peakBytes: number;
}

/** Past this, kernels on new shapes share a row with no shapes. */
const MAX_OP_ROWS = 20_000;
const RECENT_KERNELS = 8192;

// A row's cells. `SHAPES` is how many numbers follow: each input's rank and then its sizes.
const [CALLS, SECONDS, HOST_SECONDS, FLOPS, UNCOUNTED_CALLS, OUTPUT_BYTES, PEAK_BYTES, SHAPES] = [
  0, 1, 2, 3, 4, 5, 6, 7,
] as const;

type Shapes = (readonly number[])[];

export interface RowKey extends Pick<OpRow, "kernel" | "inputShapes" | "layer" | "phase"> {
  /** Of its first cell. */
  offset: number;
  /** Where it last stood among the recent kernels. */
  position: number;
}

function hashOf(kernel: string, shapes: Shapes): number {
  let hash = kernel.length * 128 + kernel.charCodeAt(0);
  for (const shape of shapes) {
    hash = (Math.imul(hash, 31) + 7) | 0;
    for (let axis = 0; axis < shape.length; axis++) hash = (Math.imul(hash, 1_000_003) + (shape[axis] as number)) | 0;
  }
  return hash >> 2; // a small integer, which a Map need not box
}

const phaseOf = ({ phase, isUpdate }: KernelRun) => (isUpdate ? "optimizer" : phase);

export class OpRows {
  #cells = new Float64Array(1024);
  #cellCount = 0;
  readonly #keys: RowKey[] = [];
  /** By a hash of the input shapes, since making a string for each kernel would double the cost. */
  readonly #index = new Map<number, RowKey[]>();
  /** Steps repeat, so a kernel is nearly always the one that followed its predecessor last time. */
  readonly #recent: (RowKey | null)[] = new Array(RECENT_KERNELS).fill(null);
  #position = 0;
  #expectedAt = 0;

  /** Returns the row that the kernel was added to. `flops` is null for a kernel with no formula. */
  add(
    run: KernelRun,
    seconds: number,
    hostSeconds: number,
    flops: number | null,
    outputBytes: number,
    peakBytes: number,
  ): RowKey {
    let key = this.#recent[this.#expectedAt];
    if (!key?.inputShapes || !this.#fits(key, run)) {
      const shapes = Object.values(run.inputs).flatMap((input) => (input ? [input.shape] : []));
      key = this.#keyOf(run, shapes);
      this.#expectedAt = key.position;
    }
    this.#recent[this.#position] = key;
    key.position = this.#position;
    this.#position = (this.#position + 1) % RECENT_KERNELS;
    this.#expectedAt = (this.#expectedAt + 1) % RECENT_KERNELS;

    const cells = this.#cells;
    const at = key.offset;
    (cells[at + CALLS] as number)++;
    (cells[at + SECONDS] as number) += seconds;
    (cells[at + HOST_SECONDS] as number) += hostSeconds;
    if (flops === null) (cells[at + UNCOUNTED_CALLS] as number)++;
    else (cells[at + FLOPS] as number) += flops;
    (cells[at + OUTPUT_BYTES] as number) += outputBytes;
    if (peakBytes > (cells[at + PEAK_BYTES] as number)) cells[at + PEAK_BYTES] = peakBytes;
    return key;
  }

  /** `secondsOf` gives a row's time on the GPU. */
  list(secondsOf?: (key: RowKey) => number): OpRow[] {
    return this.#keys.map((key) => {
      const cell = (index: number) => this.#cells[key.offset + index] as number;
      return {
        kernel: key.kernel,
        inputShapes: key.inputShapes?.map((shape) => [...shape]) ?? null,
        layer: key.layer,
        phase: key.phase,
        calls: cell(CALLS),
        seconds: secondsOf?.(key) ?? cell(SECONDS),
        hostSeconds: cell(HOST_SECONDS),
        deviceSeconds: secondsOf?.(key) ?? null,
        flops: cell(FLOPS),
        uncountedCalls: cell(UNCOUNTED_CALLS),
        outputBytes: cell(OUTPUT_BYTES),
        peakBytes: cell(PEAK_BYTES),
      };
    });
  }

  /** A row with no shapes fits any. */
  #fits(key: RowKey, run: KernelRun): boolean {
    if (key.kernel !== run.name || key.layer !== run.layer || key.phase !== phaseOf(run)) return false;
    if (key.inputShapes === null) return true;
    const cells = this.#cells;
    const { inputs } = run;
    let at = key.offset + SHAPES;
    const last = at + (cells[at] as number);
    for (const name in inputs) {
      const shape = inputs[name]?.shape;
      if (!shape) continue;
      if (cells[++at] !== shape.length) return false;
      for (let axis = 0; axis < shape.length; axis++) if (cells[++at] !== shape[axis]) return false;
    }
    return at === last;
  }

  #keyOf(run: KernelRun, shapes: Shapes | null): RowKey {
    const { name: kernel, layer } = run;
    const hash = shapes ? hashOf(kernel, shapes) : Number.NaN;
    const candidates = this.#index.get(hash) ?? [];
    for (const key of candidates) if (this.#fits(key, run)) return key;
    if (shapes && this.#keys.length >= MAX_OP_ROWS) return this.#keyOf(run, null);
    const inputShapes = shapes?.map((shape) => [...shape]) ?? null;
    const offset = this.#addCells((shapes ?? []).flatMap((shape) => [shape.length, ...shape]));
    const key: RowKey = { kernel, inputShapes, layer, phase: phaseOf(run), offset, position: 0 };
    this.#index.set(hash, [...candidates, key]);
    this.#keys.push(key);
    return key;
  }

  #addCells(shapes: number[]): number {
    const offset = this.#cellCount;
    this.#cellCount += SHAPES + 1 + shapes.length;
    if (this.#cellCount > this.#cells.length) {
      const cells = new Float64Array(2 * this.#cellCount);
      cells.set(this.#cells);
      this.#cells = cells;
    }
    this.#cells.set([shapes.length, ...shapes], offset + SHAPES);
    return offset;
  }
}
