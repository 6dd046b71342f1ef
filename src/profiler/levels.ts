// Memory as it is now, as against its peak over a span.

import { type GpuChannel, gpuChannel, hostChannel, TENSOR_BYTES } from "../addon/reading.js";
import { doubt, type Figure, measured, unavailable } from "../figures/figure.js";
import type { VramLevels } from "../memory/snapshot.js";
import type { Meter } from "./meter.js";
import { combine, explainMissing, orEstimate, REASONS, tensorsAreOnTheGpu } from "./summary.js";

// The process list is otherwise up to 400 ms old. The wait is bounded, for a driver that hangs.
const REFRESH_SECONDS = 0.05;

/** Of several GPUs, the highest. */
export function readLevels(meter: Meter): Omit<VramLevels, "peakBytes"> {
  if (meter.stopped) {
    const unknown = unavailable(REASONS.stopped);
    return { allocatedBytes: unknown, reservedBytes: unknown, tensorBytes: unknown };
  }
  if (meter.conditions.devices.length > 0) meter.sampler.refresh(REFRESH_SECONDS, REFRESH_SECONDS);
  const conditions = meter.inspect();
  const { values } = meter.sampler.state();
  const known = (bytes: number | undefined, whyNot: string): Figure =>
    bytes === undefined || Number.isNaN(bytes) ? unavailable(whyNot) : measured(bytes);
  const tensorBytes = doubt(known(meter.exchange[TENSOR_BYTES], REASONS.noFramework), conditions.tensorCaveat);

  const highest = (figureOf: (read: (channel: GpuChannel) => Figure) => Figure) => {
    const figures = conditions.devices.map((_, gpu) =>
      figureOf((channel) =>
        known(values[gpuChannel(gpu, channel)], explainMissing(conditions, gpuChannel(gpu, "poolUsed"))),
      ),
    );
    return figures.length > 0 ? combine(figures, (all) => Math.max(...all)) : unavailable(conditions.gpuError ?? "");
  };
  const tensorsHere = tensorsAreOnTheGpu(conditions) ? tensorBytes : null;
  return {
    allocatedBytes: highest((read) => orEstimate(read("poolUsed"), tensorsHere, REASONS.fromTensors)),
    reservedBytes: highest((read) => orEstimate(read("poolReserved"), read("processMemory"), REASONS.fromProcess)),
    tensorBytes,
  };
}

/** This process and its descendants. */
export function readHostMemory(meter: Meter): Figure {
  if (meter.stopped) return unavailable(REASONS.stopped);
  meter.sampler.readHost();
  const channel = hostChannel("resident");
  const bytes = meter.sampler.state().values[channel] ?? Number.NaN;
  return Number.isNaN(bytes) ? unavailable(explainMissing(meter.conditions, channel)) : measured(bytes);
}
