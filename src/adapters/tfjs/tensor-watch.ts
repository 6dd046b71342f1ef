// One tracker serves all watches, and the engine is restored when the last is released.
import { captureSite } from "../../stacks/call-site.js";
import type { LiveTensor, LiveTensors, TensorCells, TensorWatch, Undo } from "../types.js";
import { type Engine, isOnGpu, whenEngineExists } from "./engine.js";
import { traceEscapes } from "./escapes.js";
import { type TensorRecord, Tracker } from "./tracker.js";

const OLDER_TENSORS =
  "Tensors made before the profiler started may share memory, so this can be too high. Start it before them.";

let shared: Tracker | undefined;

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

  get count(): number {
    return this.#tracker?.count ?? Number.NaN;
  }

  get serial(): number {
    return this.#tracker?.serial ?? 0;
  }

  list(): LiveTensors | null {
    const tracker = this.#tracker;
    return tracker ? { tensors: tracker.live.values(), count: tracker.count, bytes: tracker.bytes } : null;
  }

  traceAll(): Undo {
    return this.#install((tracker) =>
      tracker.observe({
        added(record, isNew) {
          if (isNew) record.site ??= captureSite();
        },
      }),
    );
  }

  traceEscapes(isSuspect: (tensor: LiveTensor) => boolean): Undo {
    return this.#install((tracker) => traceEscapes(tracker, isSuspect));
  }

  watchPeak(): ReturnType<TensorWatch["watchPeak"]> {
    const tracker = this.#tracker;
    if (!tracker) return null;
    // What was alive then is what was born by then, and either lives on or has died since.
    const now = () => ({
      serial: tracker.serial,
      count: tracker.count,
      bytes: tracker.bytes,
      died: [] as TensorRecord[],
    });
    let peak = now();
    const stop = this.#install(() =>
      tracker.observe({
        added() {
          if (tracker.bytes > peak.bytes) peak = now();
        },
        removed(record) {
          if (record.serial <= peak.serial) peak.died.push(record);
        },
      }),
    );
    const list = () => {
      const { serial, died, ...totals } = peak;
      const tensors = [...died, ...tracker.live.values()].filter((record) => record.serial <= serial);
      return { tensors: tensors.sort((a, b) => a.serial - b.serial), ...totals };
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
    tracker.detach();
    shared = undefined;
  }

  #install(hook: (tracker: Tracker) => Undo): Undo {
    this.#hooks.set(hook, this.#tracker && hook(this.#tracker));
    return () => {
      this.#hooks.get(hook)?.();
      this.#hooks.delete(hook);
    };
  }

  #attach(engine: Engine): void {
    shared ??= new Tracker(engine);
    this.#cells[0] = this.#cells[1] = shared.bytes;
    shared.cells = [...shared.cells, this.#cells];
    this.#tracker = shared;
    for (const hook of this.#hooks.keys()) this.#hooks.set(hook, hook(shared));
  }
}
