// `tensorglass doctor`: what this machine can measure.

import { setTimeout as sleep } from "node:timers/promises";
import { silentLogger } from "../../base/logger.js";
import { printable } from "../../base/printable.js";
import { wrap } from "../../base/terminal.js";
import { formatBytes, formatPercent, formatWatts } from "../../base/units.js";
import type { Figure } from "../../figures/figure.js";
import type { GpuSummary } from "../../figures/summary.js";
import { native } from "../../probe/addon/load.js";
import { Core } from "../../probe/core.js";
import { findCupti } from "../../probe/devices/cupti.js";
import { describeFault } from "../../probe/devices/driver-faults.js";
import { LONGEST_START_SECONDS } from "../../probe/devices/gpu-link.js";
import { printJson, styleFor } from "../output.js";
import { frameworkChecks } from "./framework-checks.js";
import type { Check } from "./probing.js";

// Long enough for the slowest sensor.
const WATCH_MS = 700;

function sensor<T>(name: string, figure: Figure<T>, format: (value: T) => string): Check {
  return figure.quality === "unavailable"
    ? { name, ok: false, detail: figure.reason }
    : { name, ok: true, detail: format(figure.value) };
}

function cardChecks(gpu: GpuSummary): Check[] {
  const { index, name, uuid, totalBytes } = gpu.device as NonNullable<GpuSummary["device"]>;
  return [
    {
      name: `GPU ${index ?? ""}`,
      ok: true,
      detail: [name, ...(totalBytes ? [formatBytes(totalBytes)] : []), uuid].join(", "),
    },
    sensor("  utilization", gpu.utilizationMeanPercent, formatPercent),
    sensor("  memory", gpu.memoryUsedPeakBytes, (bytes) => `${formatBytes(bytes)} in use`),
    sensor("  power, energy", gpu.powerMeanWatts, formatWatts),
    sensor("  temperature", gpu.temperaturePeakCelsius, (celsius) => `${celsius} °C`),
    sensor("  clocks", gpu.smClockMeanHertz, (hertz) => `${Math.round(hertz / 1e6)} MHz`),
    sensor("  SM activity", gpu.smActivityMeanPercent, formatPercent),
    sensor("  throttling", gpu.throttleReasons, (reasons) => reasons.join(", ") || "none"),
  ];
}

function cudaChecks(): Check[] {
  const inventory = native().addon?.inventory(0, true);
  if (!inventory) return [];
  const { cudaLoadError, cudaFault, driverVersion } = inventory;
  const gap = cudaLoadError
    ? "libcuda.so.1 cannot be loaded, so there are no pool peaks and no sync. In a container, add compute to NVIDIA_DRIVER_CAPABILITIES."
    : cudaFault && describeFault(cudaFault);
  const usesPool = process.env.TF_GPU_ALLOCATOR === "cuda_malloc_async";
  return [
    { name: "Driver", ok: true, detail: driverVersion },
    { name: "CUDA", ok: !gap, detail: gap ?? "loaded" },
    {
      name: "Allocator",
      ok: !usesPool,
      detail: usesPool
        ? "With TF_GPU_ALLOCATOR=cuda_malloc_async, TensorFlow 2.9 aborts on tf.node.loadSavedModel, on tfjs in a second thread, and on a card without memory pools. Peaks are exact without it."
        : "TensorFlow is left to its default allocator",
    },
  ];
}

function cuptiCheck(): Check {
  const { library, error } = findCupti();
  return { name: "Kernel tracing", ok: !error, detail: error ?? `${library} starts` };
}

export async function doctor({ json }: { json?: boolean }): Promise<void> {
  // A driver that is only slow to start is waited for.
  native().addon?.inventory(LONGEST_START_SECONDS + 1, true);
  const core = new Core({ device: "all", runDir: false, logger: silentLogger });
  await sleep(WATCH_MS);
  const { gpus, gpuError, hostMemoryPeakBytes, cpuMeanPercent } = core.stop(() => core.sampling.summarizeRun());
  const { error } = native();
  const sampled = [
    sensor("Host memory", hostMemoryPeakBytes, () => "readable"),
    sensor("Host CPU", cpuMeanPercent, () => "readable"),
    ...(gpuError ? [{ name: "GPU", ok: false, detail: gpuError }] : []),
    ...(gpus.length > 0 ? [...cudaChecks(), ...gpus.flatMap(cardChecks)] : []),
  ];
  const checks: Check[] = [
    { name: "Node.js", ok: true, detail: `${process.version}, ${process.platform}-${process.arch}` },
    { name: "Native addon", ok: !error, detail: error ?? "loaded" },
    ...(error ? [] : sampled),
    ...(error ? [] : [cuptiCheck()]),
    ...frameworkChecks(gpus.length > 0),
  ];
  const { width, alarm } = styleFor(process.stdout);
  const indent = " ".repeat(22);
  const lineOf = ({ name, ok, detail }: Check) =>
    `${ok ? "ok " : alarm("gap")}  ${name.padEnd(17)}${wrap(printable(detail), width - indent.length).replaceAll("\n", `\n${indent}`)}`;
  if (json) printJson({ checks });
  else console.log(checks.map(lineOf).join("\n"));
}
