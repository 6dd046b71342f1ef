// Joins a model's graph with a profile of its runs.
import { costOf } from "./costs.js";
import { type Graph, graphsOf } from "./graph.js";
import { originFinder } from "./origins.js";
import { parametersOf } from "./parameters.js";
import { isAccelerator } from "./providers.js";
import { runsIn, type TracedNode } from "./trace.js";
import type { ModelFile, NodeRun } from "./types.js";

const LOOPS = /^(Loop|Scan|SequenceMap|\w*BeamSearch|GreedySearch|Sampling)$/;
const MAX_SHAPE_ELEMENTS = 16;
const NO_NODES = "its profile shows no node. None ran, or this version of the runtime writes another format.";

function roleOf({ op, inputs, outputs }: TracedNode): NodeRun["role"] {
  if (op === "MemcpyToHost" || op === "MemcpyFromHost") return "copy";
  const isOnShapes = [...inputs, ...outputs].every(
    ({ dtype, size }) => size <= (/^(int32|int64|bool)$/.test(dtype) ? MAX_SHAPE_ELEMENTS : 1),
  );
  return isOnShapes || ["Shape", "Size", "If"].includes(op) || LOOPS.test(op) ? "bookkeeping" : "compute";
}

/** A copy to the host waits for the kernels before it. Where those are timed, their time is theirs and not the copy's. */
function secondsOf(nodes: TracedNode[]): number[] {
  let queuedSeconds = 0;
  return nodes.map(({ op, seconds, deviceSeconds }) => {
    queuedSeconds += deviceSeconds ?? 0;
    if (op !== "MemcpyToHost") return deviceSeconds ?? seconds;
    const own = Math.max(0, seconds - queuedSeconds);
    queuedSeconds = 0;
    return own;
  });
}

/** For a model whose graph cannot be read. Most ops are counted from the profile alone. */
export const withoutGraph = (paramsReason: string): ModelFile => ({ ...withGraphs([]), params: null, paramsReason });

function withGraphs(graphs: Graph[]): ModelFile {
  const all = graphs.flatMap(({ nodes }) => nodes);
  const originOf = originFinder(graphs);
  const describe = (node: TracedNode, seconds: number): NodeRun => {
    const { op, provider, inputs, outputBytes } = node;
    const origin = originOf(node);
    const name = (origin.named.length === 1 && origin.named[0]?.name) || node.name;
    const isDeviceTime = node.deviceSeconds !== null;
    return {
      name,
      op,
      provider,
      onGpu: isAccelerator(provider),
      inputs,
      outputBytes,
      seconds,
      isDeviceTime,
      role: roleOf(node),
      cost: costOf(node, origin),
    };
  };
  return {
    params: parametersOf(graphs),
    paramsReason: null,
    nodeCount: all.length,
    hasLoops: all.some(({ op }) => LOOPS.test(op)),
    runsIn(profile) {
      const runs = runsIn(profile);
      if (runs.every(({ nodes }) => nodes.length === 0)) throw new Error(NO_NODES);
      return runs.map(({ seconds, nodes }) => ({
        seconds,
        nodes: secondsOf(nodes).map((own, index) => describe(nodes[index] as TracedNode, own)),
      }));
    },
  };
}

/** Throws for a file that is missing or damaged, with a clause that says why. */
export function readModelFile(model: string | Uint8Array): ModelFile {
  const graphs = graphsOf(model);
  return graphs ? withGraphs(graphs) : withoutGraph("Parameters are counted in .onnx files, and this is an .ort file.");
}
