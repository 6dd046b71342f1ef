import type { Framework } from "./framework.js";
import { findEngine, isOnGpu } from "./tfjs/engine.js";
import { TfjsTensorWatch } from "./tfjs/tensor-watch.js";

export const framework: Framework = {
  describe() {
    const engine = findEngine();
    return engine ? { name: "tfjs", backend: engine.backendName ?? null, onGpu: isOnGpu(engine) } : null;
  },
  watchTensors: (cells) => new TfjsTensorWatch(cells),
};
