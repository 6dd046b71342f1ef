// Loaded into each Node process under `tensorglass run`. It does nothing until the process loads tfjs.

import { framework } from "../adapters/index.js";
import { messageOf } from "../base/errors.js";
import { silentLogger } from "../base/logger.js";
import { fitCallback, GpuProfiler } from "../index.js";
import { INTERVAL_VARIABLE } from "../run/format.js";

framework.whenLoaded(() => {
  try {
    const profiler = new GpuProfiler({
      intervalMs: Number(process.env[INTERVAL_VARIABLE]) || 10,
      logger: silentLogger,
    });
    let step = 0;
    framework.watchTraining({
      callbackFor: (model) => fitCallback(model, { profiler, hooks: [] }),
      begin: (name) => profiler.section(name),
      loss: (loss) => profiler.logMetrics({ loss }, { step: ++step }),
    });
  } catch (error) {
    console.error(`tensorglass: this process is not profiled: ${messageOf(error)}`);
  }
});
