// Loaded into each Node process under `tensorglass run`. It does nothing until the process loads tfjs.

import { frameworks } from "../adapters/index.js";
import { messageOf } from "../base/errors.js";
import { silentLogger } from "../base/logger.js";
import { Core } from "../core/core.js";
import { GpuProfiler } from "../profiler/gpu-profiler.js";
import { INTERVAL_VARIABLE } from "../run/format.js";
import { fitCallback } from "../training/fit-callback.js";

frameworks.whenLoaded(() => {
  try {
    const intervalMs = Number(process.env[INTERVAL_VARIABLE]) || 10;
    const core = new Core({ intervalMs, logger: silentLogger }, { kind: "automatic" });
    const profiler = new GpuProfiler(core);
    let step = 0;
    frameworks.watchTraining({
      callbackFor: (model) => fitCallback(model, { profiler, hooks: [] }),
      begin(name) {
        const span = core.sections.begin(name, "process");
        return { [Symbol.dispose]: () => void core.sections.end(span) };
      },
      loss: (loss) => profiler.logMetrics({ loss }, { step: ++step }),
    });
  } catch (error) {
    console.error(`tensorglass: this process is not profiled: ${messageOf(error)}`);
  }
});
