// The op table of an ONNX model's runs, and the nodes that fell back to the CPU.

import { groupBy } from "../../base/group-by.js";
import { remainderOf } from "../../figures/op-times.js";
import type { NodeRun, ProfiledRuns } from "../adapters/onnx-profiles.js";
import { FlopTally } from "./flops.js";
import { LAUNCH_ONLY, type OpProfile, type OpRow, regroup } from "./op-recorder.js";

/** `kernel` is the op type, and `layer` the node. */
export interface OnnxOpRow extends Omit<OpRow, "peakBytes"> {
  /** As in the option `executionProviders`: `cpu`, `cuda`, `webgpu`. */
  provider: string;
}

export interface CpuFallback {
  /** The provider that was asked for. */
  provider: string;
  /** Slowest first. Nodes that only work on shapes are on the CPU by design, and are left out. */
  nodes: { name: string; kernel: string; seconds: number }[];
  /** Of all copies between the host and the GPU inside the graph. */
  copySeconds: number;
  copyBytes: number;
  /** Null unless `copySeconds` is only an upper bound. */
  copyReason: string | null;
}

export interface OnnxProfile {
  kind: "onnxProfile";
  /** Null where `paramsReason` says why. */
  params: number | null;
  paramsReason: string | null;
  /** Of one run. */
  macs: number;
  flops: number;
  /** Op types with no formula. Where there are any, `macs` and `flops` are lower bounds. */
  uncounted: { kernel: string; calls: number }[];
  ops: OpProfile<OnnxOpRow>;
  /** Null unless a GPU was asked for and nodes ran on the CPU. */
  cpuFallback: CpuFallback | null;
}

const sumOf = <Key extends string>(all: Record<Key, number>[], key: Key) =>
  all.reduce((total, each) => total + each[key], 0);

const hasDeviceTimes = (nodes: NodeRun[]) => nodes.some(({ clock }) => clock !== "host");

function timingReasonOf(nodes: NodeRun[]): string | null {
  if (!hasDeviceTimes(nodes)) return nodes.some(({ onGpu }) => onGpu) ? LAUNCH_ONLY : null;
  return nodes.some(({ clock }) => clock === "shared")
    ? "Unnamed nodes are timed only by op type, so the time of each is an estimate. Give the nodes names."
    : null;
}

function opsOf(nodes: NodeRun[], wallSeconds: number): OpProfile<OnnxOpRow> {
  const tally = new FlopTally();
  const rows = nodes.map(
    ({ op, name, provider, inputs, seconds, hostSeconds, clock, outputBytes, cost }): OnnxOpRow => {
      const flops = tally.addCost(op, "forward", cost);
      const inputShapes = inputs.map(({ shape }) => [...shape]);
      const counts = { calls: 1, seconds, flops: flops ?? 0, uncountedCalls: Number(flops === null), outputBytes };
      const sides = { hostSeconds, deviceSeconds: clock === "host" ? null : seconds };
      return { kernel: op, inputShapes, layer: name, provider, phase: "forward", ...counts, ...sides };
    },
  );
  const onGpu = nodes.some((node) => node.onGpu);
  const seconds = sumOf(rows, "seconds");
  return {
    kind: "ops",
    timing: hasDeviceTimes(nodes) ? "device" : "host",
    timingReason: timingReasonOf(nodes),
    seconds,
    wallSeconds,
    remainderSeconds: remainderOf(wallSeconds, rows, []),
    transfers: [],
    flops: { ...tally.result(), onGpu },
    byKernel: regroup(rows, { inputShapes: null, layer: null }),
    byShapes: regroup(rows, { layer: null }),
    byLayer: regroup(rows, { kernel: null, inputShapes: null }),
  };
}

function fallbackOf(nodes: NodeRun[], { accelerator, isWarm }: ProfiledRuns): CpuFallback | null {
  const onCpu = nodes.filter(({ provider, role }) => provider === "cpu" && role === "compute");
  if (accelerator === null || onCpu.length === 0) return null;
  const copies = nodes.filter(({ role }) => role === "copy");
  const doubt = hasDeviceTimes(nodes)
    ? !isWarm && "In a first run, a copy also waits while kernels are compiled."
    : "A copy to the host also waits for the kernels before it.";
  return {
    provider: accelerator,
    nodes: groupBy(onCpu, ({ name }) => name)
      .map((calls) => ({ name: calls[0]?.name ?? "", kernel: calls[0]?.op ?? "", seconds: sumOf(calls, "seconds") }))
      .sort((a, b) => b.seconds - a.seconds),
    copySeconds: sumOf(copies, "seconds"),
    copyBytes: sumOf(copies, "outputBytes"),
    copyReason: (copies.length > 0 && doubt) || null,
  };
}

/** The sums of all the runs. */
export function onnxProfileOf(profiled: ProfiledRuns): OnnxProfile {
  const { params, paramsReason, runs } = profiled;
  const nodes = runs.flatMap((run) => run.nodes);
  const ops = opsOf(nodes, sumOf(runs, "seconds"));
  const { macs, flops, uncounted } = ops.flops;
  return {
    kind: "onnxProfile",
    params,
    paramsReason,
    macs,
    flops,
    uncounted,
    ops,
    cpuFallback: fallbackOf(nodes, profiled),
  };
}
