// One tracker serves all watches, and the engine is restored when the last is released.
import { undoAll } from "../../../base/intercept.js";
import { captureCall } from "../../stacks/call-site.js";
import type { LiveTensor, LiveTensors, TensorCells, TensorKind, TensorWatch, Undo } from "../adapter-types.js";
import { type Engine, isOnGpu, nextTensorId, type Tensor, whenEngineExists } from "./engine.js";
import { traceEscapes } from "./escapes.js";
import type { ListedTensor } from "./tensor-list.js";
import { followAwaits, traceOf } from "./tensor-traces.js";
import { Tracker } from "./tracker.js";

const OLDER_TENSORS =
  "Tensors made before the profiler started may share memory, so this can be too high. Start it before them.";

let shared: Tracker | undefined;

function listOf(
  tracker: Tracker,
  tensors: ListedTensor[],
  { count, bytes }: Omit<LiveTensors, "tensors">,
): LiveTensors {
  // tfjs counts a variable out twice if it is disposed twice.
  return { tensors: tensors.map((each) => tracker.toLiveTensor(each)), count: Math.max(count, tensors.length), bytes };
}

export class TfjsTensorWatch implements TensorWatch {
  readonly #cells: TensorCells;
  readonly #stopWaiting: Undo;
  /** Each hook has its undo here, once there is a tracker to install it on. */
  readonly #hooks = new Map<(tracker: Tracker) => Undo, Undo | undefined>();
  #tracker: Tracker | undefined;

  constructor(cells: TensorCells) {
    this.#cells = cells;
    cells[0] = cells[1] = Number.NaN;
    this.#stopWaiting = whenEngineExists((engine) => this.#attach(engine));
  }

  get caveat(): string | null {
    return this.#tracker && !this.#tracker.exact ? OLDER_TENSORS : null;
  }

  get onGpu(): boolean {
    return isOnGpu(this.#tracker?.engine);
  }

  /** Only tfjs-node's backend has this field. */
  get hasTensorFlowDevices(): boolean {
    return this.#tracker?.engine.backendInstance?.isUsingGpuDevice !== undefined;
  }

  get count(): number {
    return this.#tracker?.count ?? Number.NaN;
  }

  get made(): TensorWatch["made"] {
    return this.#tracker ? { count: this.#tracker.madeCount, bytes: this.#tracker.madeBytes } : null;
  }

  mark(): number {
    return this.#tracker ? nextTensorId(this.#tracker.engine) : 0;
  }

  countMadeBetween(from: unknown, to: unknown): number {
    return this.#tracker?.tensors.countIds(from as number, to as number) ?? 0;
  }

  list(marks?: readonly unknown[]): LiveTensors | null {
    const tracker = this.#tracker;
    if (!tracker) return null;
    const listed = tracker.tensors.values();
    const live = listOf(tracker, listed, tracker);
    let period = 0;
    for (let index = 0; marks && index < listed.length; index++) {
      while ((marks[period] as number) <= (listed[index] as ListedTensor).id) period++;
      (live.tensors[index] as LiveTensor).period = period;
    }
    return live;
  }

  traceAll(): Undo {
    return this.#install((tracker) => {
      const added = (tensor: Tensor) => {
        const trace = tracker.tensors.traceOf(tensor) ?? traceOf(tensor, captureCall());
        if (trace) tracker.tensors.setTrace(tensor, trace);
      };
      const undos = [followAwaits("all"), tracker.observe({ added })];
      return () => undoAll(undos);
    });
  }

  traceEscapes(isSuspect: (tensor: TensorKind) => boolean): Undo {
    return this.#install((tracker) => traceEscapes(tracker, isSuspect));
  }

  watchPeak(): ReturnType<TensorWatch["watchPeak"]> {
    const tracker = this.#tracker;
    if (!tracker) return null;
    // What was alive then is what was born by then, and either lives on or has died since.
    const now = () => ({
      nextId: nextTensorId(tracker.engine),
      count: tracker.count,
      bytes: tracker.bytes,
      died: new Map<number, ListedTensor>(),
    });
    let peak = now();
    const stop = this.#install(() =>
      tracker.observe({
        added() {
          if (tracker.bytes > peak.bytes) peak = now();
        },
        removed(tensor, info) {
          if (tensor.id < peak.nextId && !peak.died.has(tensor.id) && !tracker.isUnlisted(tensor))
            peak.died.set(tensor.id, tracker.tensors.describe(tensor, info));
        },
      }),
    );
    const list = () => {
      const living = tracker.tensors.values().filter(({ id }) => id < peak.nextId && !peak.died.has(id));
      const tensors = [...peak.died.values(), ...living].sort((a, b) => a.id - b.id);
      return listOf(tracker, tensors, peak);
    };
    return { list, stop };
  }

  release(): void {
    this.#stopWaiting();
    for (const undo of this.#hooks.values()) undo?.();
    this.#hooks.clear();
    const tracker = this.#tracker;
    if (!tracker) return;
    this.#tracker = undefined;
    tracker.cells = tracker.cells.filter((cells) => cells !== this.#cells);
    if (tracker.cells.length > 0) return;
    if (!tracker.detach()) shared = undefined;
  }

  #install(hook: (tracker: Tracker) => Undo): Undo {
    this.#hooks.set(hook, this.#tracker && hook(this.#tracker));
    return () => {
      this.#hooks.get(hook)?.();
      this.#hooks.delete(hook);
    };
  }

  #attach(engine: Engine): void {
    if (shared?.engine !== engine) shared = new Tracker(engine);
    if (shared.cells.length === 0) shared.attach();
    this.#cells[0] = this.#cells[1] = shared.bytes;
    shared.cells = [...shared.cells, this.#cells];
    this.#tracker = shared;
    for (const hook of this.#hooks.keys()) this.#hooks.set(hook, hook(shared));
  }
}
