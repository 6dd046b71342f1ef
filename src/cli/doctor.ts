// `tensorglass doctor`: what this machine can measure.
import { spawnSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { probeScript } from "../adapters/index.js";
import { native } from "../addon/load.js";
import { silentLogger } from "../base/logger.js";
import { printable, wrap } from "../base/terminal.js";
import { formatBytes, formatPercent, formatWatts } from "../base/units.js";
import { findCupti } from "../devices/cupti.js";
import { describeFault } from "../devices/faults.js";
import { LONGEST_START_SECONDS } from "../devices/gpu-link.js";
import type { Figure } from "../figures/figure.js";
import type { GpuSummary } from "../figures/summary.js";
import { GpuProfiler } from "../profiler/gpu-profiler.js";
import { printJson, styleFor } from "./output.js";
import { POOL_WARNING } from "./pool-warning.js";

// Long enough for the slowest sensor.
const WATCH_MS = 700;
const PROBE_TIMEOUT_MS = 60_000;

interface Check {
  name: string;
  ok: boolean;
  /** What was found, or the cause of the gap and its fix. */
  detail: string;
}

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
  const inventory = native().addon?.inventory(0);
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
      detail: usesPool ? POOL_WARNING : "TensorFlow is left to its default allocator",
    },
  ];
}

function cuptiCheck(): Check {
  const { library, error } = findCupti();
  return { name: "Kernel tracing", ok: !error, detail: error ?? `${library} starts` };
}

/** In a process of its own, since loading TensorFlow can take the whole card, or crash. */
function frameworkCheck(hasGpu: boolean): Check {
  const name = "TensorFlow.js";
  const env = { ...process.env, TF_FORCE_GPU_ALLOW_GROWTH: "true" };
  const { stdout, signal } = spawnSync(process.execPath, ["-e", probeScript], {
    encoding: "utf8",
    env,
    timeout: PROBE_TIMEOUT_MS,
  });
  const answer = stdout?.split("\n").findLast((line) => line.startsWith('{"package"'));
  if (!answer)
    return {
      name,
      ok: false,
      detail: `Loading it ${signal ? `ended with ${signal}` : "failed"}. Import it in Node to see why.`,
    };
  const found: { package: string | null; error?: string; backend?: string; onGpu?: boolean } = JSON.parse(answer);
  if (!found.package)
    return {
      name,
      ok: false,
      detail:
        "It is not installed here. Run this in your project, or npm install @tensorflow/tfjs-node-gpu. Other jobs need none.",
    };
  if (found.error)
    return {
      name,
      ok: false,
      detail: `${found.package} does not load: ${found.error} Try npm rebuild ${found.package}.`,
    };
  const detail = `${found.package}, backend "${found.backend}", on the ${found.onGpu ? "GPU" : "CPU"}`;
  if (found.onGpu || !hasGpu) return { name, ok: true, detail };
  const fix = found.package.endsWith("-gpu")
    ? "It needs CUDA 11 and cuDNN 8 on the library path."
    : "Install @tensorflow/tfjs-node-gpu to use the card.";
  return { name, ok: false, detail: `${detail}. ${fix}` };
}

export async function doctor({ json }: { json?: boolean }): Promise<void> {
  // A driver that is only slow to start is waited for.
  native().addon?.inventory(LONGEST_START_SECONDS + 1);
  const profiler = new GpuProfiler({ device: "all", runDir: false, logger: silentLogger });
  await sleep(WATCH_MS);
  const { gpus, gpuError, hostMemoryPeakBytes, cpuMeanPercent } = profiler.stop();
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
    frameworkCheck(gpus.length > 0),
  ];
  const { width, alarm } = styleFor(process.stdout);
  const indent = " ".repeat(22);
  const lineOf = ({ name, ok, detail }: Check) =>
    `${ok ? "ok " : alarm("gap")}  ${name.padEnd(17)}${wrap(printable(detail), width - indent.length).replaceAll("\n", `\n${indent}`)}`;
  if (json) printJson({ checks });
  else console.log(checks.map(lineOf).join("\n"));
}
