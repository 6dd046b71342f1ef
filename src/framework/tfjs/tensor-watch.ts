// One tracker serves all watches, and the engine is restored when the last is released.
import type { TensorWatch } from "../framework.js";
import { type Engine, isOnGpu, whenEngineExists } from "./engine.js";
import { Tracker } from "./tracker.js";

const OLDER_TENSORS =
  "Tensors made before the profiler started may share memory, so this can be too high. Start it before them.";

let shared: Tracker | undefined;

export class TfjsTensorWatch implements TensorWatch {
  readonly #cells: Float64Array;
  readonly #stopWaiting: () => void;
  #tracker: Tracker | undefined;

  constructor(cells: Float64Array) {
    this.#cells = cells.fill(Number.NaN, 0, 2);
    this.#stopWaiting = whenEngineExists((engine) => this.#attach(engine));
  }

  get caveat(): string | null {
    return this.#tracker && !this.#tracker.exact ? OLDER_TENSORS : null;
  }

  get onGpu(): boolean {
    return isOnGpu(this.#tracker?.engine);
  }

  release(): void {
    this.#stopWaiting();
    const tracker = this.#tracker;
    if (!tracker) return;
    this.#tracker = undefined;
    tracker.cells = tracker.cells.filter((cells) => cells !== this.#cells);
    if (tracker.cells.length > 0) return;
    tracker.detach();
    shared = undefined;
  }

  #attach(engine: Engine): void {
    shared ??= new Tracker(engine);
    shared.cells = [...shared.cells, this.#cells.fill(shared.bytes, 0, 2)];
    this.#tracker = shared;
  }
}
